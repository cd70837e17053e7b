"""The sizes that decide what a fit costs, which a study can ask for without loading the solver."""

WORKING_SET = 1024
"""The rows in a working set. Their kernel matrix takes 8 MB, which stays in the cache."""
PARALLEL_COST = 1e9
"""Flops below which a round through the scheduler takes longer than it saves."""
CLUSTER_ROUND = 8
"""On a cluster, whose rows and messages travel between processes, it takes so many times that."""
SMALL_CLASS = 256
"""Pairs of classes with at most so many rows each are solved together, in one compiled loop."""
COSTLY_ENTRY = 300
"""From so many flops for an entry of the kernel, its columns are worth keeping."""


def svm_flops(n: int, entry_cost: float) -> float:
    """The usual time of a fit, in double-precision flops."""
    return 0.35 * entry_cost * n**2
