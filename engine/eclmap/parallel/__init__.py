"""Executors for threads, processes and Dask, and resource limits."""
