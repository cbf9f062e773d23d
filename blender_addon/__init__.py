"""PoseLab for Blender."""
