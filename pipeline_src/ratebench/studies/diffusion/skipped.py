"""Rows for the strategies that a sweep skips in some settings."""

import pandas as pd

from ratebench.runtime.cells import Store
from ratebench.studies.diffusion.axes import KEY, SKIPPED
from ratebench.studies.diffusion.grid import Grid

_WITH_GAPS = {"int64": "Int64", "bool": "boolean"}


def with_skipped(table: pd.DataFrame, grid: Grid, store: Store) -> pd.DataFrame:
    """A table with a row for each run, with those that were skipped in their places.

    `auto` asks only for the methods that suit a setting, so it skips none.
    """
    if not (grid.study.listed and (skipped := grid.reasons_to_skip(store))):
        return table
    labels = list(grid.all_labels())
    reasons = pd.Series([skipped.get(tuple(each.values()), "") for each in labels], dtype=str)
    table = table.astype(
        {name: _WITH_GAPS.get(str(kind), kind) for name, kind in table.dtypes.items()}
    )
    whole = pd.DataFrame(labels)[[axis for axis in KEY if axis in table]].merge(table, how="left")
    whole = whole.fillna(dict.fromkeys(table.select_dtypes("str"), ""))
    return whole.assign(
        status=whole.status.mask(reasons != "", SKIPPED),
        reason=whole.reason.mask(reasons != "", reasons),
    )
