"""The most that a batch system grants one job."""

import math
import re
import subprocess
from typing import NamedTuple

USUAL_MINUTES = 24 * 60
"""The time limit that is assumed where the batch system is not asked."""


class Limits(NamedTuple):
    cores: float = math.inf
    megabytes: float = math.inf
    minutes: float = USUAL_MINUTES


def slurm_limits(partition: str) -> Limits:
    """The limits of the partition's smallest node. Slurm leaves a larger job waiting for ever."""
    command = ["sinfo", "--noheader", "--exact", "--format=%P %c %m %l"]
    try:
        lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    except OSError:  # as in a dry run on another machine
        lines = []
    nodes = [
        Limits(int(cores), int(megabytes), _minutes(time))
        for name, cores, megabytes, time in map(str.split, lines)
        # sinfo marks the default partition with a star.
        if (name.rstrip("*") in partition.split(",") if partition else "*" in name)
    ]
    return Limits(*map(min, zip(*nodes, strict=True)))


def _minutes(time: str) -> float:
    """The minutes in Slurm's [[days-]hours:]minutes:seconds, or in "infinite"."""
    fields = list(map(int, re.findall(r"\d+", time)))
    days, hours, minutes, _ = [0, 0, 0, 0, *fields][-4:]
    return max((24 * days + hours) * 60 + minutes, 1) if fields else math.inf
