"""All that the report knows of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class StudyTables:
    label: str
    kind: str
    """The config section that the study stands in."""
    config: dict[str, Any]
    """The settings that made the tables, with their defaults filled in."""
    tables: dict[str, pd.DataFrame]
    """The study's tables, keyed by file name without its suffix."""
    provenance: dict[str, Any] | None = None
    """The command, commit, versions and hardware that made the tables, and under `config` the
    keys that all studies share. None if the release that made them recorded none of these."""
    is_edited: bool = False
    """Whether the config now gives the study other settings than those that made the tables."""
    caveats: Sequence[str] = ()
    """Sentences on what the tables of an earlier release do not record."""

    @property
    def claims(self) -> list[str] | None:
        """The claims that the study is meant to test; None for all that it can."""
        return self.config.get("claims")
