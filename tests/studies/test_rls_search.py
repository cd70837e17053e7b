"""A study's choice of kernel, and what a stopped search keeps."""

import numpy as np
import pandas as pd
import pytest
import ratebench
from ratebench import InputError
from ratebench.errors import RunError
from ratebench.runtime import interim
from ratebench.runtime.cells import MemoryStore, Task
from ratebench.runtime.store import DiskStore
from ratebench.runtime.tasks import run_tasks
from ratebench.spec import parse
from ratebench.studies.rls import journal
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy


@pytest.fixture
def study(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (150, 2)), columns=["a", "b"])
    frame["y"] = sum(np.sin(2**k * frame["ab"[k % 2]]) / 1.6**k for k in range(9))
    frame["label"] = np.where(frame.y > 0, "high", "low")
    frame.to_csv(tmp_path / "table.csv", index=False)

    def of(target="y", **keys):
        other = "label" if target == "y" else "y"
        data = {"path": tmp_path / "table.csv", "target": target, "ignore": other}
        return RlsStudy(parse(RlsSpec, keys | {"data": data}), 0)

    return of


def tables_of(study, store=None):
    study.compute(store := store or MemoryStore())
    return study.tabulate(store)


def test_the_default_study_takes_the_rough_kernel_where_that_is_better(study, tmp_path):
    both, gaussian = tables_of(study()), tables_of(study(kernel={"kind": "rbf"}))
    chosen, tried = both["scores.csv"].iloc[0], both["selection.csv"]
    assert (chosen.kernel, chosen.nu) == ("matern", 0.5)
    assert chosen.score < gaussian["scores.csv"].score[0]
    assert tried.score[tried.kernel == "rbf"].tolist() == gaussian["selection.csv"].score.tolist()
    (tmp_path / "model.npz").write_bytes(both["model.npz"])
    predicted = ratebench.load_model(tmp_path / "model.npz").predict(tmp_path / "table.csv")
    held_out = both["predictions.csv"]
    np.testing.assert_allclose(predicted[held_out.row], held_out.predicted)


@pytest.mark.parametrize(
    "model", [{"alpha": 0.1}, {"kind": "svm", "C": 1}, {"alpha": 1, "length_scale": "learn"}]
)
def test_a_list_of_kinds_has_the_candidates_of_each(study, model):
    def tried(kind):
        models = {"it": model | {"kernel": {"kind": kind, "gamma": [0.5, 2]}}}
        found = tables_of(study("label", models=models))["selection.csv"]
        return found[["kernel", "nu", "gamma", "score"]]

    alone = pd.concat([tried("matern"), tried("rbf")], ignore_index=True)
    pd.testing.assert_frame_equal(tried(["matern", "rbf"]), alone)


def test_only_the_kinds_that_have_a_width_search_for_it(study):
    kernel = {"kind": ["linear", "polynomial", "rbf"], "degree": 2}
    widths = tables_of(study(kernel=kernel, alpha=1))["selection.csv"].groupby("kernel").gamma
    assert widths.count().to_dict() == {"linear": 0, "polynomial": 1, "rbf": widths.size()["rbf"]}
    assert widths.size()["rbf"] > 4
    assert set(tables_of(study(kernel={"gamma": [1, 2]}))["selection.csv"].kernel) == {"rbf"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernel": {"kind": []}}, "kernel.kind"),
        ({"kernel": {"kind": ["rbf", "matren"]}}, "matern"),
        ({"kernel": {"kind": ["rbf", "linear"], "nu": 0.5}}, "the rbf or linear kernel has no nu"),
        ({"kernel": {"kind": ["rbf", "linear"]}, "length_scale": "learn"}, "learned only for"),
    ],
)
def test_kinds_that_cannot_be_tried_are_refused(study, keys, message):
    with pytest.raises(InputError, match=message):
        study(**keys)


@pytest.mark.parametrize(
    "keys",
    [{}, {"target": "label", "splits": 2, "models": {"SVM": {"kind": "svm", "C": 1}}}],
    ids=["in this process", "as tasks"],
)
def test_a_stopped_study_measures_only_the_candidates_that_are_left(
    study, tmp_path, monkeypatch, capsys, keys
):
    measured, add, most = [], journal.Journal.__setitem__, np.inf

    def count(self, candidate, score):
        if len(measured) == most:
            raise KeyboardInterrupt
        measured.append(candidate)
        add(self, candidate, score)

    monkeypatch.setattr(journal.Journal, "__setitem__", count)
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SAVES", 0)
    work = study(**keys)
    expected, in_one_run = tables_of(work), measured[:]
    measured, most = [], 5
    with pytest.raises(KeyboardInterrupt):
        work.compute(DiskStore(tmp_path))
    DiskStore(tmp_path).keep_only({*work.keys, *work.interim_keys})
    assert "5 candidates" in capsys.readouterr().err
    most = np.inf
    resumed = tables_of(work, DiskStore(tmp_path))
    assert measured == in_one_run
    for name in ("selection.csv", "predictions.csv"):
        pd.testing.assert_frame_equal(resumed[name], expected[name])


def test_what_a_worker_keeps_is_stored_though_its_task_never_ends_well(client, tmp_path):
    def stopped():
        for count in (1, 2):
            interim.keep("so far", {"scores": np.full((count, 1), np.nan)}, "")
        raise OSError

    with pytest.raises(RunError):
        run_tasks([Task("it", stopped, ())], DiskStore(tmp_path), "fits")
    np.testing.assert_array_equal(DiskStore(tmp_path).get("so far")["scores"], [[np.nan]] * 2)
