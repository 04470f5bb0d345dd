"""Makes the runs of a search in worker processes, on an executor or on a Dask cluster."""
