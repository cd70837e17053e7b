"""The candidates that a search has scored, stored as it goes, so that a stopped one can go on."""

import time
from collections.abc import Callable

import numpy as np

from ratebench.rls.candidates import Score
from ratebench.runtime import interim
from ratebench.runtime.cells import Record

SECONDS_BETWEEN_SAVES = 1.0
"""The least time between saves, so that a search of quick candidates writes few files or none."""


class Journal(dict[tuple[str, float, float], Score]):
    """Scores by kernel, γ and α or C. A search repeats its steps, and measures only new ones."""

    def __init__(self, key: str, name: str, earlier: Record, facts: Callable[[], Record]) -> None:
        """Go on from the `earlier` record. Each save also holds the search's `facts` so far."""
        self._key, self._name, self._facts, self._saved = key, name, facts, time.monotonic()
        if earlier:
            candidates = zip(earlier["kernel"].tolist(), *earlier["pair"].T.tolist(), strict=True)
            scores = map(Score, earlier["squares"], earlier["rating"].tolist())
            self.update(zip(candidates, scores, strict=True))

    def __setitem__(self, candidate: tuple[str, float, float], score: Score) -> None:
        super().__setitem__(candidate, score)
        if time.monotonic() >= self._saved + SECONDS_BETWEEN_SAVES:
            record = {
                "kernel": np.array([kernel for kernel, *_ in self]),
                "pair": np.array([pair for _, *pair in self]),
                "squares": np.array([each.squares for each in self.values()]),
                "rating": np.array([each.rating for each in self.values()]),
            }
            interim.keep(self._key, record | self._facts(), f"{self._name}: {len(self)} candidates")
            self._saved = time.monotonic()
