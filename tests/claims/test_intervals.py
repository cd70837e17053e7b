"""95% intervals cover about 95% where the answer is known.

With 600 trials, a true 95% shows as 92.5% to 97.5% with probability 0.995.
"""

import numpy as np
import pytest
import ratebench
from ratebench.intervals import (
    log_contrast,
    mean_intervals,
    percentile_interval,
    resampled_means,
    share_interval,
)
from ratebench.slopes import slope_weights
from scipy.stats import binomtest

TRIALS = 600


@pytest.mark.parametrize(("k", "n"), [(0, 1), (1, 1), (0, 16), (1, 16), (117, 128), (128, 128)])
def test_a_share_has_scipys_exact_interval(k, n):
    expected = (k / n, *binomtest(k, n).proportion_ci())
    assert share_interval(np.arange(n) < k) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("seeds", [16, 128])
def test_a_skewed_mean(seeds):
    _, low, high = mean_intervals(np.random.default_rng(0).chisquare(2, (seeds, TRIALS)))
    assert 0.925 < np.mean((low < 2) & (high > 2)) < 0.975


def test_a_slope_of_correlated_checkpoints():
    random, iterations = np.random.default_rng(0), np.geomspace(100, 1000, 5).round().astype(int)
    covered = 0
    for _ in range(TRIALS):
        # The squared error of a running mean falls as exactly 1/i.
        sums = (random.normal(size=(48, 5)) * np.sqrt(np.diff(iterations, prepend=0))).cumsum(
            axis=1
        )
        _, low, high = log_contrast((sums / iterations) ** 2, slope_weights(iterations))
        covered += low < -1 < high
    assert 0.925 < covered / TRIALS < 0.975


@pytest.mark.parametrize("seeds", [16, 128])
def test_percentiles_of_a_paired_ratio(seeds):
    random, covered = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        shared = random.chisquare(4, (seeds, 1))
        above, below = resampled_means(shared * random.chisquare(8, (seeds, 2)) * [3, 1]).T
        low, high = percentile_interval(above / below, above / below, seeds)
        covered += low < 3 < high
    assert 0.925 < covered / TRIALS < 0.975


def test_pairing_cancels_what_the_seeds_share():
    shared = np.random.default_rng(0).chisquare(2, 64)
    assert np.exp(
        log_contrast(np.column_stack([3 * shared, shared]), np.array([1, -1]))
    ) == pytest.approx([3] * 3)


def test_simulated_intervals_cover_the_exact_risk_of_least_squares():
    study = {
        "problem": {"loss": "least_squares"},
        "step": {"mu": 0.2, "decay": 0},  # forgets quickly, so checkpoints are nearly independent
        "iterations": 3000,
        "seeds": 48,
        "strategies": {"atc": {"kind": "atc"}},
        "topologies": {"ring": {"kind": "ring", "nodes": 4}},
        "noise": {"flat": {"variances": 1}},
    }
    runs = [
        ratebench.simulate(study, seed).query("iteration >= 40") for seed in range(TRIALS // 20)
    ]
    covered = np.concatenate(
        [run.theory_finite.between(run.risk_low, run.risk_high) for run in runs]
    )
    assert len(covered) == TRIALS and 0.925 < covered.mean() < 0.975


def test_one_seed_has_no_interval_and_equal_seeds_have_no_width():
    assert np.isnan(mean_intervals(np.ones((1, 1)))[1:]).all()
    np.testing.assert_array_equal(mean_intervals(np.full((20, 2), [0.0, 3.0])), [[0, 3]] * 3)
