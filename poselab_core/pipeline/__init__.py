"""Recipes and resumable stages, shared by the command and the add-on."""
