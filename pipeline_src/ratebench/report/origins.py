"""What made the studies' tables. Studies that were made at different times may differ in it."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import yaml

from ratebench.report.downloads import Download
from ratebench.report.inputs import StudyTables


def runs(studies: Sequence[StudyTables]) -> list[tuple[list[str], dict[str, Any]]]:
    """Each distinct command, commit, versions and hardware, after the labels that it made."""
    groups = _grouped(studies, "command", "commit", "versions", "hardware")
    return [([study.label for study in group], facts) for facts, group in groups]


def configs(studies: Sequence[StudyTables]) -> list[tuple[list[str], Download]]:
    """The configs that make these tables again: one, unless seeds or other shared keys differ."""
    found: list[tuple[list[str], Download]] = []
    for number, (facts, group) in enumerate(_grouped(studies, "config"), 1):
        config = facts["config"]
        for study in group:
            config.setdefault(study.kind, {})[study.label] = study.config
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        name = f"config-{number}.yaml" if found else "config.yaml"
        found.append(([study.label for study in group], Download(name, text.encode())))
    return found


def _grouped(
    studies: Sequence[StudyTables], *keys: str
) -> list[tuple[dict[str, Any], list[StudyTables]]]:
    """The studies that have a provenance, in groups that agree in these keys of it."""
    groups = defaultdict(list)
    for study in studies:
        if study.provenance:
            groups[json.dumps({key: study.provenance[key] for key in keys})].append(study)
    return [(json.loads(facts), group) for facts, group in groups.items()]
