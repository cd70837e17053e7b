"""The recommendation in words: what to run, its runners-up, its config and its matrix."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from ratebench.diffusion.methods import METHODS
from ratebench.report.content import Advice, Table, estimate_columns
from ratebench.report.ratios import with_interval
from ratebench.report.words import (
    MISSING,
    capital,
    count,
    inside,
    interval,
    listing,
    named,
    number,
    sentences,
    unpadded,
    when,
    whole,
)
from ratebench.studies.diffusion.axes import KEY, SETTING
from ratebench.studies.diffusion.report.setup import SERVER_STEPS, WEIGHTS, step_formula
from ratebench.studies.diffusion.report.sweep import Sweep, risk_of
from ratebench.studies.diffusion.report.targets import score_to_reach

_PLAIN = "plain ATC with its best step"
_NUMBERS = {
    "gamma": "an averaging step",
    "penalty": "a penalty",
    "proximal": "a pull",
    "probability": "a probability",
    "momentum": "a momentum",
}
_MOST_SETTINGS = 6


def advice(sweep: Sweep) -> list[Advice]:
    """The advice for each of the first settings that has any, if the study asks what to deploy."""
    if not sweep.recommends:
        return []
    chosen = sweep.tables["recommendation"].query("status == 'ok'").head(_MOST_SETTINGS)
    described = sweep.cells[[*KEY, "place", "heading", "has_optimum"]]
    rows = list(chosen.merge(described).itertuples())
    return [_advice(sweep, row, when(rows[1:], f"-{at}")) for at, row in enumerate(rows, start=1)]


def question(sweep: Sweep) -> str:
    if sweep.limits:
        return f"What should the network run within {sweep.budget}?"
    if sweep.config["target_risk"] or sweep.target_score > 0:
        return f"What should the network run to reach {_target(sweep)}?"
    return f"What should the network run for {sweep.length}?"


def settings_not_shown(sweep: Sweep) -> list[str]:
    total = len(sweep.tables["recommendation"]) if sweep.recommends else 0
    note = (
        f"The page advises on {_MOST_SETTINGS} of {total:,} settings. "
        "The study's folder of tables has all, in recommendation.csv."
    )
    return [note] * (total > _MOST_SETTINGS)


def _advice(sweep: Sweep, best: Any, suffix: str) -> Advice:
    finalists = sweep.tables["finalists"]
    rivals = finalists[
        (finalists[SETTING] == [getattr(best, axis) for axis in SETTING]).all(axis=1)
    ]
    return Advice(
        when(sweep.swept, best.heading),
        _what_to_run(sweep, best),
        _how_close(sweep, best, rivals),
        _runners_up(sweep, best, rivals, f"runners_up{suffix}"),
        f"strategies:\n  recommended: {best.config}",
        _matrix(sweep, best, f"matrix{suffix}"),
    )


def _what_to_run(sweep: Sweep, best: Any) -> str:
    method = named(in_words(best.config))
    method = method if sweep.is_auto else f"{named(best.strategy)} ({method})"
    start = capital(when(sweep.swept, f"on {best.place}, ") + f"run {method}")
    if _is_by_cost(best):
        spent = f"{number(best.cost)} {best.goal}" if best.cost else f"no {best.goal} at all"
        is_time = best.goal in ("seconds", "iterations")
        gain = _gain(best, "sooner", "later") if is_time else _gain(best, "fewer", "more")
        return f"{start}: it reaches the target {'in' if is_time else 'with'} {spent}{gain}."
    risk = f"a {risk_of(best)} of {number(best.risk)}"
    if best.goal != "risk":
        atc = when(best.atc_cost >= 0, f", though {_PLAIN} does")
        start = capital(when(sweep.swept, f"on {best.place}, ") + "none of the strategies")
        return f"{start} reaches the target{atc}; {method} ends lowest, at {risk}."
    return f"{start}: it ends at {risk}{_gain(best, 'lower', 'higher')}."


def _is_by_cost(best: Any) -> bool:
    return bool(best.cost >= 0)


def _target(sweep: Sweep) -> str:
    if sweep.target_score > 0:
        return f"a test {sweep.measure.name} of {score_to_reach(sweep)}"
    return f"a {sweep.risk} of {number(sweep.target)}"


def _gain(best: Any, better: str, worse: str) -> str:
    """The words that go on from the result, and set it beside that of plain ATC."""
    if pd.isna(best.atc_risk):
        return ""
    if best.config == best.atc_config:
        return f", and is itself {_PLAIN}"
    if pd.isna(best.gain):
        return f", while {_PLAIN} {'does not get there' if _is_by_cost(best) else 'has no result'}"
    if best.cost == 0:
        return f", where {_PLAIN} needs {number(best.atc_cost)}"
    gain = best.gain, best.gain_low, best.gain_high
    if best.gain_low - 1e-9 <= 1 <= best.gain_high + 1e-9:
        return f", which cannot be told apart from {_PLAIN}"
    if best.gain < 1:
        loss = (
            1 / best.gain,
            1 / best.gain_high,
            1 / best.gain_low if best.gain_low else float("inf"),
        )
        return f", which is {with_interval(loss, f' times {worse} than {_PLAIN}')}"
    return f", {with_interval(gain, f' times {better} than {_PLAIN}')}"


def in_words(config: str) -> str:
    """A line of config as in "ATC with 20 local steps and μ = 0.001"."""
    keys = yaml.safe_load(config)
    method, weights, step = METHODS[keys["kind"]], keys.get("weights"), keys["step"]
    parts: list[str] = []
    if compression := keys.get("compression"):
        parts.append(_compression(compression) + when(compression.get("unbiased"), ", unbiased"))
    counted = ("local_steps", "local_epochs", "clients")
    parts += [count(keys[key], key.replace("_", " ")[:-1]) for key in counted if key in keys]
    if isinstance(weights, str):
        parts.append(f"{WEIGHTS.get(weights, weights)} weights")
    parts += [f"{name} of {unpadded(keys[key])}" for key, name in _NUMBERS.items() if key in keys]
    parts += [f"{name} = {value}" for name, value in keys.get("options", {}).items()]
    if "server" in keys:
        parts.append(f"{SERVER_STEPS[keys['server']['kind']]} at the server")
    if "average_from" in keys:
        parts.append(f"averaging from iteration {whole(keys['average_from'])}")
    parts.append(f"{'the step' if step['decay'] else 'μ ='} {step_formula(**step)}")
    title = method.title if method.cooperates else "each node alone"
    return f"{title} with {listing(parts, most=len(parts))}"


def _compression(keys: dict[str, Any]) -> str:
    if "k" in keys:
        return f"{keys['kind'].removesuffix('_k')}-{keys['k']} messages"
    return f"{count(keys['levels'], 'level')} of QSGD" if "levels" in keys else "signs"


def _how_close(sweep: Sweep, best: Any, rivals: pd.DataFrame) -> str:
    others = rivals[(rivals.place > 1) & (rivals.status == "ok")]
    tied, apart = others[others.tied.fillna(False)], others[~others.tied.fillna(True)]
    what = best.goal if _is_by_cost(best) else risk_of(best)
    following = ""
    for row in apart[apart.ratio < float("inf")].head(1).itertuples():
        ratio = with_interval((row.ratio, row.ratio_low, row.ratio_high), f" times the {what}")
        start = "Then comes" if len(tied) else "Next is"
        following = f"{start} {named(row.strategy)}, with {ratio}."
    return sentences(
        _ending(sweep, best),
        when(len(tied), f"It ties with {listing([named(each) for each in tied.strategy], 8)}."),
        when(
            (tied.ratio < 1).any(),
            "Among those, the search's own estimates decide, and then the plainer method.",
        ),
        when(others.tied.hasnans, "With no intervals, the order may be chance."),
        following,
        when(
            sweep.cells.chosen_for.ne("").any(),
            f"These figures come from {count(sweep.seeds, 'seed')} that the search did not use.",
        ),
    )


def _ending(sweep: Sweep, best: Any) -> str:
    if _is_by_cost(best):
        return f"It gets there after {count(int(best.iteration), 'iteration')}."
    if not sweep.limits:
        return ""
    if best.limit == "iterations":
        return "It runs out of `iterations` before its budget, so more of those may help."
    return f"Its {best.limit} run out after {count(int(best.iteration), 'iteration')}."


def _runners_up(sweep: Sweep, best: Any, rivals: pd.DataFrame, name: str) -> Table:
    rows, by_cost = list(rivals.itertuples()), _is_by_cost(best)
    column, heading = ("cost", capital(best.goal)) if by_cost else ("risk", capital(risk_of(best)))
    shown = rivals[[column, f"{column}_low", f"{column}_high"]].where(rivals.status == "ok", axis=0)
    numbers = estimate_columns(heading, shown)
    numbers[heading] = [
        value if value != MISSING else "not reached" if row.status == "ok" else row.status
        for value, row in zip(numbers[heading], rows, strict=True)
    ]
    ratios = [(row.ratio, row.ratio_low, row.ratio_high) for row in rows[1:]]
    numbers["÷ the first"] = [MISSING, *(inside(*each) for each in ratios)]
    numbers["Its 95% interval"] = [MISSING, *(interval(*each[1:]) for each in ratios)]
    numbers["Ties"] = [
        MISSING,
        *("yes" if each else MISSING for each in rivals.tied.fillna(False)[1:]),
    ]
    numbers["Iterations"] = [
        whole(row.iteration) if sweep.limits or row.cost >= 0 else MISSING for row in rows
    ]
    text = {"Strategy": list(rivals.strategy), "Design": list(map(in_words, rivals.config))}
    aim = f"{best.goal} to reach {_target(sweep)}" if by_cost else f"{risk_of(best)} {sweep.final}"
    return Table(name, f"The recommendation and its runners-up, by {aim}", text, numbers, rivals)


def _matrix(sweep: Sweep, best: Any, name: str) -> Table | None:
    if not best.matrix:
        return None
    square = sweep.tables[Path(best.matrix).stem]
    nodes, columns = list(square.iloc[:, 0]), square.iloc[:, 1:].to_numpy().T
    heard = [
        ", ".join(f"{nodes[at]}: {number(column[at])}" for at in column.nonzero()[0] if at != own)
        for own, column in enumerate(columns)
    ]
    text = {"Node": nodes, "Its weight for each neighbour": heard}
    own = {"For itself": list(map(number, columns.diagonal()))}
    title = "The matrix to deploy; in its CSV, each column holds one node's weights"
    return Table(name, title, text, own, square)
