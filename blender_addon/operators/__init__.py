"""Thin operators: gather options, make one call, report."""
