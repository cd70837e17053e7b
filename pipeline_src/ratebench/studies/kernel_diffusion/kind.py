"""The config section `kernel_diffusion`, as the registry sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ratebench.studies.interface import Kind, Study
from ratebench.studies.kernel_diffusion.spec import KernelDiffusionSpec

if TYPE_CHECKING:
    from ratebench.report.content import Section
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.figures.theme import Series
    from ratebench.report.inputs import StudyTables


class KernelDiffusionKind(Kind[KernelDiffusionSpec]):
    """A kernel model learned over a network, beside one on the pooled data, by study label."""

    name = "kernel_diffusion"
    spec = KernelDiffusionSpec
    worker_modules = ("ratebench.studies.diffusion.cells",)

    def study(self, spec: KernelDiffusionSpec, seed: int) -> Study:
        from ratebench.studies.kernel_diffusion.study import KernelDiffusionStudy

        return KernelDiffusionStudy(spec, seed)

    def section(self, study: StudyTables, keys: dict[str, LegendKey]) -> Section:
        from ratebench.studies.kernel_diffusion.report.section import section

        return section(study, keys)

    def series(self, study: StudyTables) -> dict[str, Series]:
        from ratebench.studies.diffusion.report.colours import strategy_series

        return strategy_series(study.config["strategies"])
