"""Around the workers: start and supervise them, on this machine or on a Dask cluster."""
