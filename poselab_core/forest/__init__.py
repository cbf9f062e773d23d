"""Depth-feature decision forests."""
