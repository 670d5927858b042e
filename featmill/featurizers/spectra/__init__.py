"""Each frame's spectrum, and the features that are made from it."""
