"""The config section `scaling`, as the registry sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ratebench.studies.interface import Kind, Study
from ratebench.studies.scaling.spec import ScalingSpec

if TYPE_CHECKING:
    from ratebench.report.content import Section
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.inputs import StudyTables
    from ratebench.report.verdicts import Finding


class ScalingKind(Kind[ScalingSpec]):
    """The solvers' time against rows and workers, by study label."""

    name = "scaling"
    spec = ScalingSpec
    worker_modules = ("ratebench.studies.scaling.bench",)
    is_timing = True

    def study(self, spec: ScalingSpec, seed: int) -> Study:
        from ratebench.studies.scaling.study import ScalingStudy

        return ScalingStudy(spec, seed)

    def section(self, study: StudyTables, keys: dict[str, LegendKey]) -> Section:
        from ratebench.studies.scaling.report.section import section

        return section(study)

    def claims(self, studies: Sequence[StudyTables]) -> list[Finding]:
        from ratebench.studies.scaling.report.claims import findings

        return findings(studies)
