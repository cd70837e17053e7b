"""A study from its folder of tables, whichever release wrote them."""

from pathlib import Path
from typing import Any

from ratebench.errors import InputError, RunError, under_key
from ratebench.report.inputs import StudyTables
from ratebench.runtime.tables import damaged, read_manifest, read_tables
from ratebench.spec import parse
from ratebench.studies.format_1 import upgrade
from ratebench.studies.format_2 import with_budgets, with_remedies, with_rounds
from ratebench.studies.registry import KINDS


def read_study(directory: Path, label: str, kind: str, written: Any, seed: int) -> StudyTables:
    """The stored study, in the present format.

    `kind`, `written` and `seed` are what the config says of it now, which may have been edited.
    """
    study = _in_format_2(directory, label, kind, written, seed)
    return with_remedies(with_budgets(with_rounds(study))) if study.kind == "diffusion" else study


def _in_format_2(directory: Path, label: str, kind: str, written: Any, seed: int) -> StudyTables:
    manifest, tables = read_manifest(directory), read_tables(directory)
    if manifest["format"] == 1:
        if upgrade.kind_of(tables) != kind:
            problem = f"{directory} does not hold the tables of a `{kind}` study"
            raise RunError(f"{problem}; `ratebench run` makes them")
        if upgrade.is_cut_short(tables):
            raise damaged(directory, "some of their rows are lost")
        with under_key(kind, label):
            return upgrade.upgraded(label, kind, written, tables)
    try:
        study = manifest["study"]
        settings = study["settings"]
        # Keys that came after the tables were made count as having had their defaults.
        asked = _resolved(kind, written) or written
        is_same = asked in (settings, _resolved(kind, settings) or settings)
        is_edited = not is_same or (study["kind"], study["seed"]) != (kind, seed)
        return StudyTables(label, study["kind"], settings, tables, study["provenance"], is_edited)
    except (KeyError, TypeError):
        raise damaged(directory, "their manifest does not describe a study") from None


def _resolved(kind: str, written: Any) -> dict[str, Any] | None:
    """A study's settings with every default filled in; None if today's checks refuse them."""
    try:
        return parse(KINDS[kind].spec, written).model_dump(mode="json")
    except InputError:
        return None
