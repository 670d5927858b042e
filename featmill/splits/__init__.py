"""Which rows are for training, development and testing, and which stay together."""
