"""The whole config: where results go, where workers run, and the studies of each kind.

`python -m ratebench.config` prints its JSON Schema.
"""

import json
import unicodedata
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from ratebench.config_file import read_config
from ratebench.diffusion.spec import Study as DiffusionStudy
from ratebench.errors import InputError
from ratebench.kernel_diffusion.spec import Study as KernelDiffusionStudy
from ratebench.rls.studies.fit_spec import Study as RlsStudy
from ratebench.rls.studies.scaling_spec import Study as ScalingStudy
from ratebench.runtime.cluster_spec import Cluster, Local
from ratebench.spec import Spec, parse

STUDY_MODULES = {
    "diffusion": "ratebench.diffusion.study",
    "rls": "ratebench.rls.studies.fit",
    "scaling": "ratebench.rls.studies.scaling",
    "kernel_diffusion": "ratebench.kernel_diffusion.study",
}
"""The module that runs each section's studies."""


class Config(Spec):
    """The studies to run. Relative paths resolve against the working directory."""

    seed: NonNegativeInt = 0
    """The root of every random draw."""
    output: Path = Path("results")
    """The folder for stored cells, logs and tables."""
    report: Path = Path("reports/index.html")
    """The HTML report. Its figures and LaTeX tables are saved beside it."""
    cluster: Cluster = Local()
    """Where the Dask workers run."""
    diffusion: dict[str, DiffusionStudy] = Field(default_factory=dict)
    """Learning over networks, by study label."""
    rls: dict[str, RlsStudy] = Field(default_factory=dict)
    """Kernel regularized least squares on a data set, by study label."""
    scaling: dict[str, ScalingStudy] = Field(default_factory=dict)
    """The solvers' time against rows and workers, by study label."""
    kernel_diffusion: dict[str, KernelDiffusionStudy] = Field(default_factory=dict)
    """A kernel model learned over a network, beside one on the pooled data, by study label."""

    @field_validator(*STUDY_MODULES, mode="before")
    @classmethod
    def _allow_an_empty_section(cls, studies: Any) -> Any:
        return {} if studies is None else studies

    @field_validator("output", "report")
    @classmethod
    def _usable_by_snakemake(cls, path: Path) -> Path:
        if any(character in "{}" or not character.isprintable() for character in str(path)):
            raise InputError("Snakemake cannot use a path with braces or control characters")
        return path.expanduser()

    @field_validator("report")
    @classmethod
    def _is_a_page(cls, path: Path) -> Path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"should name an .html file, such as {path / 'index.html'}")
        return path

    @model_validator(mode="after")
    def _labels_name_folders(self) -> Self:
        seen: dict[str, str] = {}
        for kind in STUDY_MODULES:
            for label in getattr(self, kind):
                if not label.strip():
                    raise InputError("a study needs a label that is not blank", (kind,))
                # Some file systems ignore case, and how an accent is encoded.
                folded = unicodedata.normalize("NFC", label).casefold()
                if folded in seen:
                    problem = f"{seen[folded]} has this label too, and it names a folder of tables"
                    raise InputError(f"{problem}; rename one", (kind, label))
                seen[folded] = f"{kind}.{label}"
        if not seen:
            raise InputError(f"there is no study; add one under any of {', '.join(STUDY_MODULES)}")
        return self


def parse_config(raw: Any) -> Config:
    return parse(Config, raw)


def load_config(path: Path | str) -> Config:
    return parse_config(read_config(Path(path)))


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=1))
