"""Read the config's files again, as Snakemake's reading loses repeated keys and misreads values."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from snakemake.utils import update_config

from ratebench.cli.options import starting_directories
from ratebench.config_file import read_config
from ratebench.studies.registry import KINDS


def reread(given: dict[str, Any], files: Sequence[str]) -> dict[str, Any]:
    """Snakemake's `config`, with our reading of each part that came straight from the files.

    Other parts came from --config, or from an outer workflow whose files these are.
    """
    for directory in starting_directories():
        loose: dict[str, Any] = {}
        with suppress(OSError, ValueError, yaml.YAMLError):
            for file in files:
                update_config(loose, _as_snakemake_reads(directory / file))
            if loose.keys() <= given.keys() and loose.keys() & KINDS:
                break
    else:
        return given
    strict: dict[str, Any] = {}
    for file in files:
        update_config(strict, read_config(directory / file))
    return _replaced(given, loose, strict)


def _as_snakemake_reads(file: Path) -> dict[str, Any]:
    load = json.loads if file.suffix == ".json" else yaml.safe_load
    return dict(load(file.read_bytes()) or {})


def _replaced(given: Any, loose: Any, strict: Any) -> Any:
    if given == loose:
        return strict
    if not all(isinstance(each, dict) for each in (given, loose, strict)):
        return given
    # The two readings have the same keys in the same order, though `no` is false in one.
    names = dict(zip(loose, strict, strict=False)) if len(loose) == len(strict) else {}
    return {
        names.get(key, key): _replaced(value, loose[key], strict[names[key]])
        if key in names
        else value
        for key, value in given.items()
    }
