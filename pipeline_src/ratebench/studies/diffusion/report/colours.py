"""Which strategies count as one series of the report, and their usual colours."""

from collections import Counter
from typing import Any

from ratebench.diffusion.methods import METHODS
from ratebench.report.figures.theme import Series


def strategy_series(strategies: dict[str, dict[str, Any]]) -> dict[str, Series]:
    """Each strategy's series. A method looks alike in all studies, whatever its label or step."""
    seen: Counter[str] = Counter()
    series = {}
    for label, strategy in strategies.items():
        settings = repr(strategy | {"step": None})
        seen[settings] += 1
        varied = strategy.get("average_from") or strategy.get("momentum")
        plain = not varied and strategy.get("local_steps", 1) == 1
        usual = METHODS[strategy["kind"]].colours.get(str(strategy.get("weights", "")))
        first = plain and seen[settings] == 1
        series[label] = Series((settings, seen[settings]), usual if first else None)
    return series
