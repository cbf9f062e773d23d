"""Cameras, the rasteriser and sensor noise."""
