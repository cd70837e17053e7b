"""A cell's record, which holds one record for each of its sides."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ratebench.runtime.cells import Record
from ratebench.studies.scaling.cells import ScalingCell
from ratebench.studies.scaling.paired import BASELINE, THREADS


@dataclass(frozen=True)
class Outcome:
    cell: ScalingCell
    processor: str
    sides: Mapping[str, Record]


def joined(sides: Mapping[str, Record]) -> Record:
    return {f"{side}.{name}": value for side, own in sides.items() for name, value in own.items()}


def split(record: Record) -> dict[str, Record]:
    sides: dict[str, Record] = {}
    for key, value in record.items():
        side, _, name = key.partition(".")
        sides.setdefault(side, {})[name] = value
    return sides


def setting_of(cell: ScalingCell, side: str) -> dict[str, Any]:
    """The columns that name a side in a table. There the baseline is `threads`, with one."""
    backend, workers = (THREADS, 1) if side == BASELINE else (side, cell.workers)
    problem = {"experiment": cell.experiment, "solver": cell.case.solver, "n": cell.case.n}
    return problem | {"backend": backend, "workers": workers}
