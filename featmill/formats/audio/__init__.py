"""Recordings: their containers, mixing and resampling."""
