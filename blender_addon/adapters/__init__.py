"""Conversions between Blender data and the core's arrays."""
