"""The config section `diffusion`, as the registry sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.interface import Kind, Study

if TYPE_CHECKING:
    from ratebench.report.content import Section
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.figures.theme import Series
    from ratebench.report.inputs import StudyTables
    from ratebench.report.verdicts import Finding


class DiffusionKind(Kind[DiffusionSpec]):
    """Learning over networks, by study label."""

    name = "diffusion"
    spec = DiffusionSpec
    worker_modules = ("ratebench.studies.diffusion.cells",)

    def study(self, spec: DiffusionSpec, seed: int) -> Study:
        from ratebench.studies.diffusion.study import DiffusionStudy

        return DiffusionStudy(spec, seed)

    def section(self, study: StudyTables, keys: dict[str, LegendKey]) -> Section:
        from ratebench.studies.diffusion.report.section import section

        return section(study, keys)

    def claims(self, studies: Sequence[StudyTables]) -> list[Finding]:
        from ratebench.studies.diffusion.report.claims import findings

        return findings(studies)

    def series(self, study: StudyTables) -> dict[str, Series]:
        from ratebench.studies.diffusion.report.colours import strategy_series

        if (strategies := study.config["strategies"]) == "auto":
            kinds = study.tables["summary"].set_index("strategy").kind.items()
            strategies = {label: {"kind": kind, "family": label} for label, kind in kinds}
        return strategy_series(strategies)

    def opening(
        self, studies: Sequence[StudyTables], keys: dict[str, dict[str, LegendKey]]
    ) -> list[Section]:
        from ratebench.studies.diffusion.report.paper import section

        return section(studies, keys)
