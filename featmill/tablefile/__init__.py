"""A table's file: plain Parquet, with featmill's metadata and a hash of the whole file.

docs/tables.md describes the format.
"""

FORMAT = 2
METADATA_KEY = "featmill"
ATTRIBUTES_KEY = "PANDAS_ATTRS"  # which pandas keeps through edits, as a frame's `attrs`
