"""The config section `rls`, as the registry sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ratebench.studies.interface import Kind, Study
from ratebench.studies.rls.spec import RlsSpec

if TYPE_CHECKING:
    from ratebench.report.content import Section
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.inputs import StudyTables
    from ratebench.report.verdicts import Finding


class RlsKind(Kind[RlsSpec]):
    """Kernel RLS and the kernel SVM on a data set, by study label."""

    name = "rls"
    spec = RlsSpec
    worker_modules = ("ratebench.studies.rls.fits",)

    def study(self, spec: RlsSpec, seed: int) -> Study:
        from ratebench.studies.rls.study import RlsStudy

        return RlsStudy(spec, seed)

    def section(self, study: StudyTables, keys: dict[str, LegendKey]) -> Section:
        from ratebench.studies.rls.report.section import section

        return section(study)

    def claims(self, studies: Sequence[StudyTables]) -> list[Finding]:
        from ratebench.studies.rls.report.claims import findings

        return findings(studies)

    def opening(
        self, studies: Sequence[StudyTables], keys: dict[str, dict[str, LegendKey]]
    ) -> list[Section]:
        from ratebench.studies.rls.report.benchmark import section

        return section(studies)
