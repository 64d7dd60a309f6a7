"""List the environment variables that are fixed for every worker."""

# One thread each, because a threaded sum depends on the number of threads.
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # fixes the order of sets of strings
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # `n_jobs` would nest pools, whose global draws are unseeded
}
