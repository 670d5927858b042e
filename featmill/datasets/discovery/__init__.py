"""Finding a dataset's files, and their fields: class folders, patterns and metadata."""
