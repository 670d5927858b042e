"""A build, from its options to its tables. `steps` is the place to start reading.

plan, locate        the checked options, and the source
builder             answers from a receipt if it can; `history` finds tables by name
steps               catalog, subset, extract, rows, split, fit, write
extract             files to blocks, through the cache: `hashes`, `workers`, `batch`, `cluster`
assemble            rows to a table
forecast, validation, new_files        the same steps, stopped at other places
"""
