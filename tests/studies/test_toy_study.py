"""A new kind of study is one definition and one line in the registry. This one throws dice."""

import numpy as np
import pandas as pd
import pytest
import ratebench
from ratebench.jobs import reporting
from ratebench.jobs.compute import compute
from ratebench.jobs.run_folder import RUN_VARIABLE
from ratebench.jobs.snapshot import Snapshot
from ratebench.report.content import Section, Table
from ratebench.report.figures.chart import Chart, Panel
from ratebench.report.verdicts import Finding, judge
from ratebench.runtime.cells import Estimate, Task
from ratebench.runtime.keys import code_key, digest
from ratebench.runtime.store import DiskStore
from ratebench.runtime.tables import read_tables
from ratebench.runtime.tasks import run_tasks
from ratebench.spec import Spec
from ratebench.studies.interface import Kind, Study
from ratebench.studies.registry import KINDS, register


class DiceSpec(Spec):
    throws: int = 6000


class DiceStudy(Study):
    def __init__(self, spec, seed):
        self.arguments = spec.throws, seed

    @property
    def keys(self):
        return [digest(self.arguments, code_key(__name__))]

    @property
    def estimate(self):
        return Estimate(cells=1, cpu_seconds=0.1, shared_bytes=0, worker_bytes=0)

    def compute(self, store):
        def throw(key, throws, seed):
            return {key: {"faces": np.random.default_rng(seed).integers(1, 7, throws)}}

        tasks = [Task("dice", throw, (key, *self.arguments)) for key in store.missing(self.keys)]
        run_tasks(tasks, store, "throwing")

    def tabulate(self, store):
        return {"throws.csv": pd.DataFrame({"face": store.get(self.keys[0])["faces"]})}


class DiceKind(Kind):
    """Throws of a die, by study label."""

    name, spec = "dice", DiceSpec

    def study(self, spec, seed):
        return DiceStudy(spec, seed)

    def claims(self, studies):
        return [self._is_fair(study.label, study.tables["throws"].face) for study in studies]

    def _is_fair(self, label, faces):
        ends = faces.mean() - 1.96 * faces.sem(), faces.mean() + 1.96 * faces.sem()
        words = "Folklore", "A die averages 3.5.", "the mean face", "within 0.2"
        drawn = {
            "quantity": "mean face",
            "case": "one die",
            "accepted_low": 3.3,
            "accepted_high": 3.7,
        }
        verdict = judge(ends, (3.3, 3.7))
        return Finding("fair", label, 3.5, faces.mean(), *ends, verdict, *words, **drawn)

    def section(self, study, keys):
        counts = study.tables["throws"].groupby("face").size().reset_index(name="count")
        panel = Panel("", lambda axes: axes.bar(counts.face, counts["count"]))
        texts = {"Face": counts.face.map(str)}, {"Count": counts["count"].map(str)}
        return Section(
            study.label,
            title=study.label,
            topic="Dice",
            question="How often does a six come up?",
            setup="One die.",
            headline=f"A six came up {counts['count'].iloc[-1]} times.",
            charts=[Chart("faces", "Is it fair?", "", "", [panel], [], counts)],
            tables=[Table("counts", "Counts", *texts, counts)],
            methods="<p>Each throw is independent.</p>",
        )


FACES = np.random.default_rng(3).integers(1, 7, 6000)


@pytest.fixture(autouse=True)
def _registered():
    register(DiceKind())
    yield
    del KINDS["dice"]


def test_it_runs_from_python():
    tables = ratebench.run_study({}, seed=3, kind="dice")
    assert tables["throws"].face.tolist() == FACES.tolist()
    assert tables["claims"][["measured", "verdict"]].values.tolist() == [
        [FACES.mean(), "confirmed"]
    ]
    with pytest.raises(ratebench.InputError, match="did you mean 'throws'"):
        ratebench.run_study({"throw": 1}, kind="dice")


def test_the_workflows_steps_give_its_tables_and_its_section(tmp_path, monkeypatch):
    monkeypatch.setenv(RUN_VARIABLE, str(tmp_path))
    snapshot = Snapshot.take({"seed": 3, "dice": {"mine": {}}}, 0)
    config, study = snapshot.config, snapshot.study("mine")
    compute(snapshot, "mine", tmp_path, 1, tmp_path)
    reporting.tabulate(config, study, DiskStore(tmp_path), tmp_path / "tables/mine", "")
    reporting.judge(config, tmp_path / "tables")
    reporting.render(config, tmp_path / "tables", tmp_path / "report/index.html")

    assert read_tables(tmp_path / "tables/mine")["throws"].face.tolist() == FACES.tolist()
    page = (tmp_path / "report/index.html").read_text()
    assert f"A six came up {(FACES == 6).sum()} times." in page
    for text in ("Is it fair?", "<svg", "A die averages 3.5.", "Each throw is independent."):
        assert text in page
