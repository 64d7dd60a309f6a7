"""Users' tables, as typed columns, as a series, or as results made elsewhere."""
