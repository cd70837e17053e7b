"""Absolute speedup: against the fastest fit that one process, on one thread, made of a problem."""

import pandas as pd

BASELINES = {"size": "one process", "strong": "one worker"}
COLUMNS = ["absolute_speedup", "absolute_speedup_low", "absolute_speedup_high"]
_ENDS = {"": "", "_low": "_high", "_high": "_low"}


def baselines(timings: pd.DataFrame) -> pd.DataFrame:
    """The baseline of each solver and n: the faster of a plain process and a lone worker."""
    alone = timings[timings.experiment.isin(BASELINES) & (timings.workers == 1)]
    alone = alone[alone.source == "measured"].dropna(subset="seconds").sort_values("seconds")
    fastest = alone.drop_duplicates(["solver", "n"]).set_index(["solver", "n"])
    return fastest.assign(baseline=fastest.experiment.map(BASELINES))


def against(rows: pd.DataFrame, fastest: pd.DataFrame) -> pd.DataFrame:
    """Each row's baseline and speedup. The range pairs one's slowest run with the other's best."""
    own = fastest.reindex(pd.MultiIndex.from_frame(rows[["solver", "n"]])).set_axis(rows.index)
    ratios = {
        f"absolute_speedup{end}": own[f"seconds{end}"] / rows[f"seconds{opposite}"]
        for end, opposite in _ENDS.items()
    }
    return pd.DataFrame({"baseline": own.baseline, "baseline_seconds": own.seconds} | ratios)


def with_absolute_speedup(timings: pd.DataFrame) -> pd.DataFrame:
    """scaling.csv with the baseline and the absolute speedup of each row of strong scaling."""
    strong = timings[timings.experiment == "strong"]
    added = against(strong, baselines(timings))
    added.loc[(strong.workers == 1) & (added.baseline == BASELINES["strong"]), COLUMNS] = 1.0
    return timings.join(added)


def second_worker(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Two workers against the fastest single process, at each size at which both were timed."""
    strong = table[(table.experiment == "strong") & (table.source == "measured")]
    rows = pd.concat([pairs, strong[strong.workers == 2][pairs.columns]], ignore_index=True)
    rows = rows[["solver", "n", "seconds", "seconds_low", "seconds_high", "repeats"]]
    rows = rows.join(against(rows, baselines(table)))
    rows = rows.dropna(subset="absolute_speedup").sort_values(["solver", "n"], ignore_index=True)
    # It pays from the size at which every run on two workers beats every run of the baseline.
    wins = rows.absolute_speedup_low > 1
    return rows.assign(pays=wins[::-1].groupby(rows.solver).cummin().astype(bool))
