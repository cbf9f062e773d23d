"""Controllable resampling of a pose library (Yang et al.)."""
