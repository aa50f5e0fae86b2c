"""Tables with a row for each event: ROOT trees, Parquet and delimited text. ``table_file`` is the way in."""
