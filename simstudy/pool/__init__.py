"""Start and supervise the workers, on this machine or on a Dask cluster."""
