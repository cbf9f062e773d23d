"""Data files: bodies, joint limits, rig names, sensors, starter poses and recipes."""
