"""Featurizers: a decoded file in, its rows of numbers out."""
