"""Delimited text, as people really save it."""
