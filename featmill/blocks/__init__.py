"""A block is what one step makes of one file: an array with a row for each of the file's parts."""
