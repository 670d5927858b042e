"""Tables, as people really save them: delimited text, workbooks, Parquet and ARFF."""
