"""A build, from its options to its table. `steps` is the place to start reading."""
