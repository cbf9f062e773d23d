"""Labelled depth images on disk: datasets and frames folders."""
