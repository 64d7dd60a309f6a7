"""Read users' tables, such as results made elsewhere, series and published values."""
