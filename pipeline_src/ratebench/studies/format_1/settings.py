"""The settings that the report reads, for tables that do not carry theirs.

What the tables record is taken from them. The rest comes from the config as it is now, with the
defaults of those releases and without today's checks, which refuse some studies that they ran.
"""

from collections import Counter
from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from ratebench.errors import InputError, under_key
from ratebench.spec import Spec, parse
from ratebench.studies.format_1.columns import Tables


class _Lenient(Spec):
    """The few keys of a section that the report reads."""

    @model_validator(mode="before")
    @classmethod
    def _drop_other_keys(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {key: value for key, value in raw.items() if key in cls.model_fields}


class _Data(_Lenient):
    dataset: str | None = None
    path: str | None = None

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.dataset or self.path):
            raise InputError("give either `dataset` or `path`")
        return self


class _Problem(_Lenient):
    loss: Literal["logistic", "least_squares", "softmax"] = "logistic"
    regularization: float = 0.0
    heterogeneity: float = 0.0
    truth: list[float] | list[list[float]] | None = None
    data: _Data | None = None


class _Links(_Lenient):
    loss: float = 0.0
    sleep: float = 0.0
    noise: float = 0.0
    quantization: float = 0.0


class _Topology(_Lenient):
    kind: str


class _Diffusion(_Lenient):
    problem: _Problem
    problems: dict[str, dict[str, Any]] = Field(default_factory=dict)
    topologies: dict[str, _Topology]
    links: dict[str, _Links] = Field({"reliable": _Links()})
    target_risk: float | None = None
    transient_factor: float = 2.0


class _Rls(_Lenient):
    data: _Data


class _Scaling(_Lenient):
    dimension: int = 8
    alpha: float = 0.01


class _Features(_Lenient):
    count: int = 200


class _KernelDiffusion(_Rls):
    random_features: _Features = _Features()
    seeds: int = 8


def diffusion(written: Any, tables: Tables) -> dict[str, Any]:
    study, summary = parse(_Diffusion, written), tables["summary"]
    settings = study.model_dump()
    # A variant's keys are laid over those of `problem`, and its `data` may name no source.
    for label, variant in study.problems.items():
        merged = settings["problem"] | variant
        if isinstance(data := variant.get("data"), dict) and not data.keys() & {"dataset", "path"}:
            merged["data"] = settings["problem"]["data"]
        with under_key("problems", label):
            settings["problems"][label] = parse(_Problem, merged).model_dump()
    strategies = {
        row.strategy: _strategy(row) for row in summary.drop_duplicates("strategy").itertuples()
    }
    steps = Counter(tuple(strategy["step"].items()) for strategy in strategies.values())
    graphs = {
        label: graph or settings["topologies"].get(label, {"kind": label})["kind"]
        for label, graph in zip(summary.topology, summary.graph, strict=True)
    }
    # Links that the config no longer names have unknown faults, and so do not count as reliable.
    unknown = dict.fromkeys(_Links.model_fields, float("nan"))
    return settings | {
        "step": dict(steps.most_common(1)[0][0]),
        "strategies": strategies,
        "topologies": {label: {"kind": graph} for label, graph in graphs.items()},
        "links": {label: settings["links"].get(label, unknown) for label in summary.links.unique()},
    }


def _strategy(row: Any) -> dict[str, Any]:
    mu = "tuned" if row.mu_chosen_by else row.mu
    return {
        "kind": row.kind,
        "weights": "" if pd.isna(row.weights) else row.weights,
        "average_from": row.average_from,
        "momentum": row.momentum,
        "local_steps": row.local_steps,
        "step": {"mu": mu, "offset": row.offset, "decay": row.decay},
    }


def rls(written: Any, tables: Tables) -> dict[str, Any]:
    return parse(_Rls, written).model_dump()


def scaling(written: Any, tables: Tables) -> dict[str, Any]:
    return parse(_Scaling, written).model_dump()


def kernel_diffusion(written: Any, tables: Tables) -> dict[str, Any]:
    # These tables name no method, so each label is a series with a colour of its own.
    strategies = {label: {"kind": "custom", "label": label} for label in tables["summary"].strategy}
    return parse(_KernelDiffusion, written).model_dump() | {"strategies": strategies}
