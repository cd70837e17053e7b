"""What RLS loses or gains against the SVM, in time and in speedup."""

from typing import Any

import pandas as pd

from ratebench.report.ratios import with_range
from ratebench.report.words import listing, named, whole
from ratebench.studies.scaling.report.growth import described, fastest, time_ratio
from ratebench.studies.scaling.report.rows import cores, on_most_cores
from ratebench.studies.solver_names import PEER, SVM


def findings(sizes: pd.DataFrame, strong: pd.DataFrame) -> list[str]:
    """The sentences on RLS and the SVM, from the finished rows of `size` and `strong`."""
    return list(filter(None, [_time(sizes), _speedup(strong)]))


def _sides(rows: pd.DataFrame, along: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The SVM's row and those of RLS, at the largest value that both have."""
    svm, rls = rows[rows.solver == SVM], rows[~rows.solver.isin([SVM, PEER])]
    largest = svm[along][svm[along].isin(rls[along])].max()
    return svm[svm[along] == largest], rls[rls[along] == largest]


def _time(sizes: pd.DataFrame) -> str:
    svm, rls = _sides(sizes, "n")
    if svm.empty:
        return ""
    best = fastest(rls)
    longer = with_range(time_ratio(best, svm.iloc[0]), " times as long as the SVM")
    return (
        f"At n = {whole(best.n)} on one thread, RLS by {described(best)} takes {longer}. The SVM's "
        "time grows with its support vectors, so it is slower on noisier classes than these."
    )


def _speedup(strong: pd.DataFrame) -> str:
    """The comparison on threads or, where those were not timed, on the cluster."""
    best = on_most_cores(strong)
    svm, rls = _sides(best[best.backend.isin(best.backend.head(1))], "workers")
    if svm.empty or (own := svm.iloc[0]).repeats == 1:
        return ""
    parts = [f"{_compared(own, row)} {named(row.solver)}" for row in rls.itertuples()]
    return (
        f"On {cores(own.backend, own.workers)}, the SVM's speedup is {listing(parts)}, going by "
        f"their {own.spread}s."
    )


def _compared(svm: Any, rls: Any) -> str:
    """Words for how the SVM's speedup compares with RLS's. The figure has the numbers."""
    if svm.speedup_low > rls.speedup_high:
        return "above that of"
    if svm.speedup_high < rls.speedup_low:
        return "below that of"
    return "not clearly different from that of"
