"""Where work runs: in this process, in a pool of them, or on a Dask cluster."""
