"""What each engine would take for a setting, and so which one runs it.

The nanoseconds below were fitted to runs on one fast core, and are right within a factor of two.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ratebench.diffusion.engine.evaluation import models, sample_sizes, trained_rows
from ratebench.diffusion.engine.stacking import attendance_key
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.rehearsal import rehearse
from ratebench.diffusion.setting import Setting
from ratebench.simd.arrays import LANES

MAX_LANE_STATE = 5_000_000
"""The lane engine's limit on nodes × batch × features, and on nodes × dimension."""
SECONDS_PER_UNIT = 1.6e-9
"""What a fast core's nanosecond takes on a middling one."""
_CACHED_VECTORS, _CACHED_NUMBERS = 50_000, 4_000_000
"""The vectors of a sample, and the numbers of a table, above which they come from memory."""


def on_its_engine(setting: Setting, seeds: int) -> Setting:
    """The setting, marked for the wide engine if only that can run it, or if that is faster."""
    problem, wide = setting.problem, replace(setting, is_wide=True)
    state = max(problem.rows_per_step * problem.width, problem.nodes * problem.dimension)
    if problem.no_theory or setting.strategy.is_uneven or state > MAX_LANE_STATE:
        return wide
    # Both are charged for exact checkpoints, so that no setting is sampled merely to save time.
    scoring, lanes = _scoring(setting, None), LANES * -(-seeds // LANES)
    is_faster = seeds * (_wide([wide]) + scoring) < lanes * (_lanes([setting]) + scoring)
    if is_faster and not setting.strategy.is_linear:
        # A step that fails its rehearsal may be written for blocks of LANES seeds.
        is_faster = rehearse(setting.strategy, setting.iterations).has_finished
    return wide if is_faster else setting


def block_seeds(setting: Setting) -> int:
    """The number of seeds in one block of the setting's engine."""
    return 1 if setting.is_wide else LANES


def block_seconds(settings: Sequence[Setting]) -> float:
    """The time of one block of seeds, for settings of one problem, horizon and engine."""
    scoring = sum(_scoring(each, sample_sizes(each)) for each in settings)
    return training_seconds(settings) + SECONDS_PER_UNIT * block_seeds(settings[0]) * scoring


def training_seconds(settings: Sequence[Setting]) -> float:
    """The part of `block_seconds` that grows in proportion to the iterations."""
    training = (_wide if settings[0].is_wide else _lanes)(settings)
    return SECONDS_PER_UNIT * block_seeds(settings[0]) * training


def state_bytes(setting: Setting) -> int:
    """A generous bound on one setting's memory for a block of seeds."""
    nodes, dimension = setting.network.nodes, setting.problem.dimension
    if setting.is_wide:
        kept = nodes * setting.strategy.method.corrects_drift
        vectors = (setting.strategy.variables + 3) * (setting.clients + 1) + kept
        return 8 * dimension * vectors + 2**22
    numbers = (2 * setting.strategy.variables + 4) * nodes * dimension
    return 8 * LANES * (numbers + 3 * len(setting.network.senders)) + 2**20


def _lanes(settings: Sequence[Setting]) -> float:
    """The nanoseconds of one seed's training in the lane engine."""
    problem, rows = settings[0].problem, settings[0].problem.rows_per_step
    spilled = 2.5 if rows * problem.width > _CACHED_VECTORS else 1.0
    per_feature = 0.5 * spilled if problem.metric else 1.6
    per_step = rows * (2 + per_feature * problem.width) if problem.batch else 0.0
    for setting in settings:
        links = len(setting.network.senders) * (8 if setting.has_changing_weights else 1)
        state = 0.1 * problem.nodes * (setting.strategy.variables + _passes(setting)) + 0.05 * links
        own = rows + problem.dimension * (0.22 * spilled * rows + state)
        per_step += own if setting.strategy.is_linear else 5 * own + 1500
    return settings[0].iterations * per_step


def _wide(settings: Sequence[Setting]) -> float:
    """The nanoseconds of one seed's training in the wide engine."""
    first, problem = settings[0], settings[0].problem
    margins, entries = problem.dimension // problem.width, problem.entries_per_row
    rows, is_sparse = trained_rows(first), entries < problem.width
    steps = rows * problem.nodes / problem.rows_per_step
    # Where clients are unequal, most iterations of a round find all of them finished.
    busy = min(first.iterations, 4 * steps / first.clients)
    drawn = rows if first.strategy.local_epochs else first.iterations * problem.rows_per_step
    if problem.metric:
        is_cached = problem.row_starts[-1] * entries < _CACHED_NUMBERS
        total = 5 * drawn + rows * entries * (0.2 if is_cached else 0.6)
    else:
        total = (3 * drawn + 5 * rows) * entries
    total += 3000 * busy + 2e6
    if attendance_key(first):
        total += 80_000 * first.iterations / first.strategy.local_steps
    size = 0.6 if problem.is_single else 1.0
    per_entry = 4.0 if is_sparse else size * (0.06 + 0.03 / len(settings))
    for setting in settings:
        passes = _passes(setting) + setting.strategy.variables / setting.strategy.local_steps
        per_weight = 0.4 * size * (1 + passes) + 8 * setting.variances.any()
        total += rows * margins * (3 + per_entry * entries)
        total += steps * (50 + problem.dimension * per_weight) + 200 * setting.iterations
        total += busy * (2500 * passes + 25_000 * setting.has_changing_weights)
        if not setting.strategy.is_linear:
            total += 40_000 * busy + 5 * steps * problem.dimension
    return total


def _passes(setting: Setting) -> float:
    """What compressing or distorting its messages adds to a setting, in passes over its state."""
    faults = setting.link_faults
    return 8.0 * setting.strategy.method.compresses + 15 * bool(faults.noise or faults.quantization)


def _scoring(setting: Setting, sizes: tuple[int, int] | None) -> float:
    """The nanoseconds of one seed's checkpoints, of which the inner ones read so many rows."""
    problem, count = setting.problem, len(setting.measured)
    total = count * (300 + 4 * problem.dimension)
    if isinstance(problem, TabularProblem):
        whole, margins = (len(problem.training), len(problem.held_out)), problem.training.margins
        training, test = np.add(whole, (count - 1) * np.array(sizes or whole))
        rows = test + (0 if problem.loss.is_quadratic and not problem.no_theory else training)
        per_entry = 0.5 if problem.is_sparse else 0.03
        total += rows * (2 + margins * (0.4 + per_entry * problem.entries_per_row))
    return float(total * models(setting))
