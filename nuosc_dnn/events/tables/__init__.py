"""Tables with a row for each event: ROOT trees, Parquet and text such as CSV. Start reading at ``table_file``."""
