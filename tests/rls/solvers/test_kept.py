"""What `return_std` keeps between calls, and when it lets go."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import KernelRLS, KernelRLSCV
from ratebench.kernels.executor import Executor, using
from ratebench.rls import kept, variance
from ratebench.rls.solvers.sizes import cholesky_bytes

FACTOR_BYTES = cholesky_bytes(120, 40)


@pytest.fixture
def made(monkeypatch):
    """A weak reference to each factor, or set of centres, that has been made."""
    references = []

    def counted(make):
        def call(*arguments):
            references.append(weakref.ref(part := make(*arguments)))
            return part

        return call

    monkeypatch.setattr(variance, "factorise", counted(variance.factorise))
    monkeypatch.setattr(kept, "choose_centres", counted(kept.choose_centres))
    return references


def alive(made):
    gc.collect(1)
    return sum(reference() is not None for reference in made)


def std(model, rows, **options):
    return model.predict(rows, return_std=True, **options)[1]


@pytest.fixture
def fitted(sample):
    X, y, at = sample(120)
    return KernelRLS(0.1, chunk_size=40).fit(X, y), at[:3]


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_later_calls_make_nothing_and_the_model_holds_nothing(sample, made, solver):
    X, y, at = sample(120)
    model = KernelRLS(0.1, solver=solver, chunk_size=40).fit(X, y)
    before = pickle.dumps(model)
    first = {rank: std(model, at, std_rank=rank) for rank in (None, 30)}
    for rank, expected in first.items():
        assert_allclose(std(model, at[:1], std_rank=rank), expected[:1])
    assert len(made) == alive(made) == 2
    assert pickle.dumps(model) == before
    del model
    assert not alive(made)


@pytest.mark.parametrize("model", [KernelRLS(), KernelRLSCV(gamma=1.0)], ids=repr)
def test_a_refit_starts_afresh(sample, made, model):
    X, y, at = sample(40)
    std(model.fit(X, y), at)
    model.fit(2 * X, y)
    assert not alive(made)
    assert_array_equal(std(model, at), std(copy.copy(model), at))


@pytest.mark.parametrize("change", [{"kernel": "laplacian"}, {"fit_intercept": False}])
def test_a_changed_parameter_is_obeyed(fitted, change):
    model, at = fitted
    before = std(model, at)
    vars(model).update(change)
    assert_array_equal(std(model, at), std(copy.copy(model), at))
    assert not np.allclose(std(model, at), before)


def test_a_lowered_memory_limit_frees_the_factor(fitted, made):
    model, at = fitted
    expected = std(model, at)
    model.set_params(memory_limit=2 * FACTOR_BYTES)
    assert not alive(made)
    std(model, at)
    assert alive(made) == 1
    model.memory_limit = FACTOR_BYTES - 1
    assert_allclose(std(model, at), expected, 1e-6)
    assert not alive(made)


@pytest.mark.parametrize(("room", "held"), [(1.5, 0), (2.5, 1), (3, 3)])
def test_factors_of_several_alphas_share_the_memory(sample, made, room, held):
    """Unless all three fit, room is left to make the others, one at a time."""
    X, _, at = sample(120)
    model = KernelRLS([1, 0.01, 0.1], solver="cholesky", chunk_size=40).fit(X, X)
    expected = std(copy.copy(model), at)
    made.clear()
    model.set_params(memory_limit=room * FACTOR_BYTES)
    for _ in range(2):
        assert_allclose(std(model, at), expected)
    assert (alive(made), len(made)) == (held, 6 - held)


def test_a_large_factor_waits_until_calls_would_have_paid_for_it(fitted, made, monkeypatch):
    model, at = fitted
    monkeypatch.setattr(kept, "EAGER_ROWS", 100)
    monkeypatch.setattr(variance, "cg_cost", lambda *_: 0.4 * 120**3 / 3)
    counts = []
    for _ in range(4):
        std(model, at[:1])
        counts.append(len(made))
    assert counts == [0, 0, 1, 1]


def test_threads_share_one_factor(fitted, made):
    model, at = fitted
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda row: std(model, [row])[0], at))
    assert len(made) == 1
    assert_allclose(found, std(model, at))


def test_a_factor_is_made_again_where_the_work_has_moved(fitted, made, client):
    model, at = fitted
    with Client(client.scheduler.address, security=client.security) as other:
        expected = std(model, at)
        assert_array_equal(std(model, at), expected)
        assert len(made) == 1
        other.cancel(made[0]().tiles)
        assert_array_equal(std(model, at), expected)
    assert_array_equal(std(model, at), expected)
    with using(Executor()):
        assert_allclose(std(model, at), expected)
    assert (len(made), alive(made)) == (4, 1)
