"""`ratebench check` and `ratebench clean`: a config beside what its store holds."""

import math
from collections import defaultdict
from pathlib import Path

from dask.system import cpu_count
from dask.utils import format_bytes, format_time
from distributed.system import MEMORY_LIMIT
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ratebench.config import Config, load_config
from ratebench.errors import InputError
from ratebench.jobs.studies import checked_studies, store_directory
from ratebench.report.words import printable
from ratebench.runtime.cluster_spec import Local, Queue
from ratebench.runtime.needs import fitting_workers, memory_bytes
from ratebench.runtime.store import DiskStore


def check(file: Path) -> None:
    config = load_config(file)
    studies = checked_studies(config)
    store = DiskStore(store_directory(config))
    cores, memory = _resources(config)
    numbers = (Column(name, justify="right") for name in ("cells", "stored", "time", "memory"))
    table = Table(Column("study", overflow="fold"), "kind", *numbers, box=None, pad_edge=False)
    total_seconds, remarks, misfits = 0.0, [], []
    for study in studies.values():
        keys, estimate = study.work.outlook(cores, memory)
        workers = cores if study.kind.is_timing else fitting_workers(estimate, cores, memory)
        needed = format_bytes(memory_bytes(estimate, max(workers, 1)))
        if not workers:
            misfits.append(f"{study.kind.name}.{study.label} needs about {needed}")
        left = len(store.missing(keys)) / max(1, len(keys))
        seconds = left * estimate.seconds_on(1 if study.kind.is_timing else workers)
        total_seconds += seconds
        stored = round((1 - left) * estimate.cells)
        counts = f"{estimate.cells:,}", f"{stored:,}"
        table.add_row(Text(study.label), study.kind.name, *counts, _duration(seconds), needed)
        remarks += [f"[{study.label}] {printable(text)}" for text in study.work.readings]
        if estimate.too_large:
            remarks.append(
                f"[{study.label}] {estimate.too_large:,} of its cells do not fit in "
                f"{format_bytes(int(memory))}. They would be skipped, so the estimates omit them."
            )
    print(*[f"{file} is valid."] * (not misfits), *remarks, "", sep="\n\n", end="")
    Console().print(table)
    print(
        f"\nEstimated time for the cells not yet stored: {_duration(total_seconds)} on {cores} "
        "workers. It is a rough guess, and can be off by a factor of three either way. Start-up "
        "and the report come on top, and so does a minute of compiling in a first run."
    )
    if misfits:
        place, remedy = "this machine has", "run with a profile, on larger nodes"
        if isinstance(config.cluster, Queue):
            place, remedy = "the workers' jobs have", "raise `cluster.memory_gb`"
        raise InputError(
            f"{'; '.join(misfits)}, and {place} {format_bytes(int(memory))} of memory; "
            f"make the study smaller, or {remedy}"
        )


def _resources(config: Config) -> tuple[int, float]:
    """The cores and bytes that a study's workers have together, as far as they are known."""
    match config.cluster:
        case Queue(jobs=jobs, cores=cores, memory_gb=gigabytes):
            return jobs * cores, jobs * (gigabytes or math.inf) * 1e9
        case Local():
            return cpu_count(), MEMORY_LIMIT
    return cpu_count(), math.inf


def clean(files: list[Path]) -> None:
    used: defaultdict[Path, set[str]] = defaultdict(set)
    for file in files:
        config = load_config(file)
        store = DiskStore(directory := store_directory(config).resolve())
        for study in checked_studies(config).values():
            used[directory].update(study.work.used_keys(store))
    for directory, keys in used.items():
        records, freed = DiskStore(directory).keep_only(keys)
        print(f"Removed {records:,} records ({format_bytes(freed)}) from {directory}.")


def _duration(seconds: float) -> str:
    if seconds >= 600:
        return format_time(seconds)
    return f"{max(1, round(seconds)) if seconds else 0} s"
