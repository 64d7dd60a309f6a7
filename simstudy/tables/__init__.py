"""A user's CSV, TSV or Parquet file as typed columns. Where it is ambiguous, say so."""
