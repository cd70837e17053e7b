"""From what size a job repays a cluster. A study can ask for this without loading Dask."""

LEAST_FLOPS = 4e11
"""The least work that an estimator sends to a cluster: 5 to 10 seconds of one thread.

Less does not reliably repay the waits for the scheduler, the transfers, and the loading of code
on workers that are new.
"""
