"""The section's opening: what more cores gain, and when a cluster is worth starting."""

import pandas as pd

from ratebench.report.words import listing, named, sentences, when, whole
from ratebench.studies.scaling.paired import CLUSTER, THREADS
from ratebench.studies.scaling.report.rows import cores, gains, on_most_cores


def headline(strong: pd.DataFrame, pairs: pd.DataFrame) -> str:
    """From the finished rows of strong scaling, and from second_worker.csv."""
    if (best := on_most_cores(strong)).empty:
        return "No speedup was measured: that takes two cores, and a count above 1 in `workers`."
    threads, cluster = (best[best.backend == name] for name in (THREADS, CLUSTER))
    gain = gains(threads if len(threads) else cluster)
    if cluster.empty:
        return sentences(gain, "No fit on a cluster was timed to its end.")
    against_threads = _against_threads(strong[strong.source == "measured"])
    return sentences(gain, _break_even(cluster, pairs[pairs.backend == CLUSTER]), against_threads)


def _break_even(cluster: pd.DataFrame, pairs: pd.DataFrame) -> str:
    """The sizes from which a cluster beats one thread: as measured if several were timed."""
    if pairs.solver.duplicated().any():
        workers, sizes = 2, pairs[pairs.pays].groupby("solver").n.min()
        verb, basis = "beats one thread from", ", among the sizes timed"
    else:
        workers, sizes = cluster.workers.max(), cluster.set_index("solver").pays_from.dropna()
        verb, basis = "is predicted to beat one thread from about", ""
    subject = cores(CLUSTER, workers).capitalize()
    if sizes.empty:
        return f"{subject} was not seen to beat one thread, up to {whole(cluster.n.max())} rows."
    return sentences(
        f"{subject} {verb} {whole(sizes.min())} rows for {named(sizes.idxmin())}{basis}.",
        when(
            sizes.max() > sizes.min(), f"For {named(sizes.idxmax())} it takes {whole(sizes.max())}."
        ),
    )


def _against_threads(measured: pd.DataFrame) -> str:
    threads, cluster = (measured[measured.backend == name] for name in (THREADS, CLUSTER))
    both = cluster.merge(threads, on=["solver", "workers"], suffixes=("", "_threads"))
    if len(wins := both.solver[both.speedup_low > both.speedup_high_threads].unique()):
        return f"For {listing(list(map(named, wins)))} it also beat as many threads."
    return when(
        len(both),
        "It never clearly beat as many threads, so at these sizes start one only for more "
        "cores or memory than one machine has.",
    )
