"""This package turns estimates into a report: first tables and figures, then files."""
