"""Read a table that was typed from a paper (`expected.file`) as an entry's expected values."""
