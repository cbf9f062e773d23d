"""Scores of a model against known joints."""
