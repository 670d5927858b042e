"""Recordings: their containers, mixing, cutting and resampling."""
