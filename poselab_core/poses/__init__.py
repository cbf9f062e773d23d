"""Pose libraries, and what makes a pose valid."""
