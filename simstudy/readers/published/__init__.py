"""`expected.file`: a table that was typed from a paper, as an entry's expected values."""
