"""Where raw files lie: a folder, a zip, or a list of files."""
