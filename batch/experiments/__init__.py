"""Resumable experiments that each write a table and a plot."""
