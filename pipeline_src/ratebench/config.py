"""The whole config: where results go, where workers run, and the studies of each kind.

`python -m ratebench.config` prints its JSON Schema.
"""

import json
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from ratebench.config_file import read_config
from ratebench.errors import InputError
from ratebench.runtime.cluster_spec import Cluster, Local
from ratebench.runtime.files import folded
from ratebench.spec import Spec, extend, parse
from ratebench.studies.registry import KINDS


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

    def studies(self, kind: str) -> dict[str, Spec]:
        """The settings of each study in a section, by label."""
        return getattr(self, kind)

    @model_validator(mode="before")
    @classmethod
    def _allow_an_empty_section(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {key: {} if key in KINDS and value is None else value for key, value in raw.items()}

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
        for kind in KINDS:
            for label in self.studies(kind):
                if not label.strip():
                    raise InputError("a study needs a label that is not blank", (kind,))
                if (name := folded(label)) in seen:
                    problem = f"{seen[name]} has this label too, and it names a folder of tables"
                    raise InputError(f"{problem}; rename one", (kind, label))
                seen[name] = f"{kind}.{label}"
        if not seen:
            raise InputError(f"there is no study; add one under any of {', '.join(KINDS)}")
        return self


def config_model() -> type[Config]:
    """The model of a whole config, with a section for each registered kind of study."""
    return _with_sections(*KINDS.values())


@cache
def _with_sections(*kinds: Any) -> type[Config]:
    sections: dict[str, Any] = {
        kind.name: (
            GenericAlias(dict, (str, kind.spec)),
            Field(default_factory=dict, description=kind.__doc__),
        )
        for kind in kinds
    }
    return extend(Config, "Config", Config.__doc__, sections)


def parse_config(raw: Any) -> Config:
    return parse(config_model(), raw)


def load_config(path: Path | str) -> Config:
    return parse_config(read_config(Path(path)))


if __name__ == "__main__":
    print(json.dumps(config_model().model_json_schema(), indent=1))
