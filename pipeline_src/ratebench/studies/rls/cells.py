"""The cells of an `rls` study. A cell is one model on one split: its selection and its fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratebench.data.prepare import Masks
from ratebench.runtime.cells import Record
from ratebench.runtime.keys import code_key, content_digest, digest
from ratebench.studies.rls.spec import Rls, Svm

FITS = "ratebench.studies.rls.fits"
"""The module that computes a cell."""
CANDIDATE_COLUMNS = ["gamma", "alpha", "error", "method", "C", "score", "kernel"]
MODEL_PREFIX = "model_"
EXACT_STD_ROWS = 10_000
"""Above so many training rows, an exact solver's deviations come from STD_RANK centres."""
STD_RANK = 2000


@dataclass(frozen=True, eq=False)
class Cell:
    label: str
    model: Rls | Svm
    split: int
    """The split's number, from 1. Only the first split keeps its model."""
    masks: Masks
    seed: int
    metric: str
    keys: list[str]
    """The keys of the selection, of the fit that is scored and, if asked for, of the refit."""

    @property
    def name(self) -> str:
        return f"'{self.label}' on split {self.split}"

    @property
    def journal_key(self) -> str:
        """The key of the candidates that an unfinished selection has scored."""
        return digest("journal", self.keys[0])


def cell_keys(table: str, model: Rls | Svm, masks: Masks, keeps: bool, refit: bool) -> list[str]:
    """The store's keys of a cell's stages. `table` is a digest of the data, metric and seed."""
    rows = content_digest(np.packbits(masks).tobytes())
    shared = digest(table, model.model_dump(mode="json"), rows, keeps, code_key(FITS))
    stages = ["selection", "fit", "refit"] if refit and keeps else ["selection", "fit"]
    return [digest("rls", stage, shared) for stage in stages]


def candidates_of(record: Record) -> pd.DataFrame:
    """The candidates, with the best score selected. Ties go to the least error, then the first."""
    candidates = pd.DataFrame({name: record[name] for name in CANDIDATE_COLUMNS})
    losses = candidates.score if record["metric"] == "rmse" else -candidates.score.round(12)
    best = candidates.assign(loss=losses).sort_values(["loss", "error"], kind="stable").index[0]
    candidates.insert(candidates.columns.get_loc("C"), "selected", candidates.index == best)
    return candidates
