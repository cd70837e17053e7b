"""The options that Snakemake was given, on its command line or by a profile."""

import io
import os
import re
import sys
from argparse import Namespace
from contextlib import chdir, redirect_stderr, suppress
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.cli import parse_args
from snakemake.utils import available_cpu_count


class SnakemakeOptions(NamedTuple):
    configfiles: list[str]
    executor: str
    cores: int
    """The cores that jobs on this host may use together."""
    max_threads: int | None
    set_threads: dict[str, int]
    """The threads that --set-threads asks for, by rule. An expression for them is left out."""
    partition: str
    """The `slurm_partition` of --default-resources, or nothing."""
    verbose: bool

    @property
    def in_a_queue(self) -> bool:
        return self.executor not in ("local", "dryrun", "touch")


def read_options() -> SnakemakeOptions:
    """This process's options, which are the defaults if a program runs Snakemake's API."""
    parsed, assigned = _parse(sys.argv[1:] if "snakemake" in sys.argv[0] else [])
    executor, here = parsed.executor or "local", available_cpu_count()
    threads = {rule: assigned.get(rule, "") for rule in parsed.set_threads}
    return SnakemakeOptions(
        configfiles=list(map(str, parsed.configfile)),
        executor=executor,
        cores=min(parsed.cores or (executor == "local" and parsed.jobs) or here, here),
        max_threads=parsed.max_threads,
        set_threads={rule: int(count) for rule, count in threads.items() if count.isdecimal()},
        partition=assigned.get("slurm_partition", "").strip("'\""),
        verbose=parsed.verbose or parsed.printshellcmds,
    )


def starting_directories() -> list[Path]:
    """Where a relative path among the options may start, as --directory has moved this process."""
    return [Path.cwd(), Path(os.environ.get("PWD", ""))]


def _parse(arguments: list[str]) -> tuple[Namespace, dict[str, str]]:
    """Snakemake's reading of the arguments, and the text of each NAME=VALUE in or behind them."""
    for directory in starting_directories():
        # Snakemake would name the profiles a second time, or exit if it finds none.
        with suppress(SystemExit, OSError), chdir(directory), redirect_stderr(io.StringIO()):
            parser, parsed = parse_args(arguments)
            words: list[Any] = []
            for settings in parser.get_source_to_settings_dict().values():
                words[:0] = (value for _, value in settings.values())  # The first source wins.
            flat = (word for each in words for word in (each if isinstance(each, list) else [each]))
            pairs = (re.fullmatch(r"(?:--[\w-]+=)?(\w+)=(.*)", str(word)) for word in flat)
            return parsed, {pair[1]: pair[2] for pair in pairs if pair}
    sys.exit("error: with --directory, give the profile's absolute path")
