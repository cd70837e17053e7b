"""A study of format 1 as the report reads it, with what a reader should know of its tables."""

from typing import Any

from ratebench.report.inputs import StudyTables
from ratebench.report.words import listing, when
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.format_1 import columns, settings, timings
from ratebench.studies.format_1.columns import Tables

_NEVER_EMPTY = {"summary", "noise", "scores", "predictions", "scaling", "baselines"}
_REDEFINED = ("admm", "fedavg", "fedprox", "scaffold")
_FROM_THE_CONFIG = (
    "The tables do not record {}, so those here are read from the config as it is now."
)


def kind_of(tables: Tables) -> str | None:
    """The kind of study that wrote these tables, known by a table that only it has."""
    own = {
        "rates": "diffusion",
        "scores": "rls",
        "scaling": "scaling",
        "baselines": "kernel_diffusion",
    }
    return next((kind for name, kind in own.items() if name in tables), None)


def upgraded(label: str, kind: str, written: Any, stored: Tables) -> StudyTables:
    """The study in the present format, from its entry in the config and its stored tables."""
    with_columns, settings_of, caveats_of = _STEPS[kind]
    tables = with_columns(dict(stored))
    caveats = list(filter(None, caveats_of(stored)))
    return StudyTables(label, kind, settings_of(written, tables), tables, caveats=caveats)


def is_cut_short(tables: Tables) -> bool:
    """Whether rows are plainly lost. Format 1 does not say how many a table should have."""
    if any(tables[name].empty for name in _NEVER_EMPTY & tables.keys()):
        return True
    if "curves" not in tables:
        return False
    key = [column for column in KEY if column in tables["summary"]]
    summary = tables["summary"].query("status != 'skipped'")
    ends = summary.groupby(key).iteration.max().to_dict()
    return len(tables.get("rates", tables["summary"])) != len(tables["summary"]) or any(
        tables[name].groupby(key).iteration.max().to_dict() != ends
        for name in {"curves", "nodes"} & {*tables}
    )


def _diffusion_caveats(stored: Tables) -> list[str]:
    summary = stored["summary"]
    redefined = [f"`{kind}`" for kind in _REDEFINED if kind in set(summary.kind)]
    is_narrow = "problem" not in summary
    return [
        _FROM_THE_CONFIG.format(
            "the problem's loss, data and penalty, or the "
            + ("kinds of graph" if is_narrow else "`transient_factor`")
        ),
        "They have no starting risk, so a run counts as unrecovered only if it ends above 100 "
        "times its first risk. They may give a finite-time prediction where it does not hold.",
        when(
            is_narrow,
            "They have no bits, transients or steady deviations, and compare strategies at the "
            "last iteration even if it ends no round.",
        ),
        when(redefined, f"Since then, {listing(redefined)} changed; the changelog says how."),
        when(
            "custom" in set(summary.kind),
            "The intervals of a custom method hold only if its seeds shared no draws, which that "
            "release did not check.",
        ),
    ]


def _rls_caveats(stored: Tables) -> list[str]:
    return [
        "The tables do not name the data, so the name here is read from the config as it is now.",
        "That release did not keep copies of a row on one side of a split, so on data with copies "
        "its scores may be too good.",
    ]


def _scaling_caveats(stored: Tables) -> list[str]:
    return [
        _FROM_THE_CONFIG.format("the number of features and α"),
        "That release timed clusters but not threads. Its speedups have a range and no interval, "
        "and those of weak scaling assume that one thread's time grows with the work.",
        "An exponent may be fitted across sizes that differ in precision, or in how their memory "
        "was counted, which distorts it.",
    ]


def _kernel_diffusion_caveats(stored: Tables) -> list[str]:
    return [
        _FROM_THE_CONFIG.format("the data's name, or the numbers of features and seeds"),
        when("interval_over" not in stored["summary"], "They have no intervals."),
        "A run that ended far above its start is not marked as such.",
    ]


_STEPS = {
    "diffusion": (columns.diffusion, settings.diffusion, _diffusion_caveats),
    "rls": (columns.rls, settings.rls, _rls_caveats),
    "scaling": (timings.upgraded, settings.scaling, _scaling_caveats),
    "kernel_diffusion": (
        columns.kernel_diffusion,
        settings.kernel_diffusion,
        _kernel_diffusion_caveats,
    ),
}
