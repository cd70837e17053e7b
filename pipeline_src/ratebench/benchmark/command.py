"""The options that the suites share, and how they print a repeated measurement."""

import argparse
from collections.abc import Collection, Sequence
from statistics import median


def suite_parser(
    suite: str, about: str, cases: Collection[str], repeats: int = 3
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m ratebench.benchmark {suite}", description=about)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--repeats", type=int, default=repeats, help="the median is printed")
    return parser


def median_and_range(ratios: Sequence[float], unit: str, digits: int = 2) -> str:
    """For example, "1.92 times the speed (1.78 to 1.94)". One ratio has no range."""
    span = f" ({min(ratios):.{digits}f} to {max(ratios):.{digits}f})" if len(ratios) > 1 else ""
    return f"{median(ratios):.{digits}f} {unit}{span}"
