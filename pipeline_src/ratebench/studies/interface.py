"""What every kind of study provides. The workflow and the report know nothing else of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic

from ratebench.runtime.cells import Estimate, Store
from ratebench.spec import SpecT

if TYPE_CHECKING:
    import pandas as pd

    from ratebench.report.content import Section
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.figures.theme import Series
    from ratebench.report.inputs import StudyTables
    from ratebench.report.verdicts import Finding

    Files = Mapping[str, pd.DataFrame | bytes]
    """A study's files by name: a frame for each .csv or .parquet, and bytes for any other."""


class Study(ABC):
    """One study's work.

    Making one reads all its files, and raises an InputError for anything that cannot run.
    """

    @property
    @abstractmethod
    def keys(self) -> list[str]:
        """The keys of every record that it may store. Each covers all that decides its record."""

    @property
    def interim_keys(self) -> list[str]:
        """The keys under which it may store unfinished work. No table needs them."""
        return []

    def used_keys(self, store: Store) -> list[str]:
        """The keys that `ratebench clean` keeps in this store."""
        return [*self.keys, *self.interim_keys]

    @property
    @abstractmethod
    def estimate(self) -> Estimate: ...

    @abstractmethod
    def compute(self, store: Store) -> None:
        """Put the missing records in the store, on the active Dask client if there is one."""

    @abstractmethod
    def tabulate(self, store: Store) -> Files: ...

    @property
    def cautions(self) -> list[str]:
        """Sentences on settings that are valid, but may not do what the user expects."""
        return []

    @property
    def readings(self) -> list[str]:
        """Sentences on how the user's files were read."""
        return []

    def outlook(self, cores: int, memory: float) -> tuple[list[str], Estimate]:
        """The keys, or a fair sample of them, and the estimate of a run with these resources."""
        return self.keys, self.estimate

    @property
    def timed_workers(self) -> int:
        """The most workers that it times."""
        return 0


class Kind(ABC, Generic[SpecT]):
    """A section of the config. Its docstring describes that section in the config's schema.

    The methods import what they need when called, so that a process loads only its own stack.
    """

    name: ClassVar[str]
    spec: type[SpecT]
    is_timing: ClassVar[bool] = False
    """Whether it measures time, and so runs alone and starts its own clusters."""
    worker_modules: ClassVar[tuple[str, ...]] = ()
    """The modules that compute its records. Local workers share one import of them."""

    @abstractmethod
    def study(self, spec: SpecT, seed: int) -> Study: ...

    @abstractmethod
    def section(self, study: StudyTables, keys: dict[str, LegendKey]) -> Section:
        """The study's part of the report. `keys` gives the look of each of its `series`."""

    def claims(self, studies: Sequence[StudyTables]) -> list[Finding]:
        """Verdicts from all studies of this kind, in the order in which they should be read."""
        return []

    def series(self, study: StudyTables) -> dict[str, Series]:
        """The study's series, by label. Each has one colour throughout the report."""
        return {}

    def opening(
        self, studies: Sequence[StudyTables], keys: dict[str, dict[str, LegendKey]]
    ) -> list[Section]:
        """Sections that draw on all studies of this kind, and come before any study's own."""
        return []
