"""Real studies, small enough to compute in a moment, and one page made from them."""

from dataclasses import replace

import pytest
from ratebench.config import parse_config
from ratebench.jobs.studies import studies_of
from ratebench.report.inputs import StudyTables
from ratebench.report.page import render
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.provenance import provenance
from ratebench.runtime.tables import read_tables, write_tables
from ratebench.studies.findings import compute_claims, sections
from ratebench.studies.scaling import bench, timing

PAPER = {
    "problem": {"loss": "logistic", "truth": [1.0, -0.5], "regularization": 5},
    "step": {"mu": 10},
    "iterations": 1000,
    "seeds": 16,
    "strategies": {
        "alone": {"kind": "noncooperative"},
        "fusion": {"kind": "centralized"},
        "hastings": {"kind": "atc", "weights": "hastings"},
    },
    "topologies": {"ring": {"kind": "ring", "nodes": 8}},
    "noise": {"paper": {"variances": [100, 1, 2, 1.5, 1, 2.5, 1, 80]}},
}


@pytest.fixture(scope="session")
def run_study(tmp_path_factory):
    """Computes a study, and reads its tables back from disk as the report's rule does."""

    def run(kind, settings, label="study"):
        (study,) = studies_of(parse_config({kind: {label: settings}})).values()
        store, directory = MemoryStore(), tmp_path_factory.mktemp("tables")
        study.work.compute(store)
        write_tables(directory, study.work.tabulate(store))
        return StudyTables(label, kind, study.spec.model_dump(mode="json"), read_tables(directory))

    return run


@pytest.fixture(scope="session")
def diffusion(run_study):
    """The paper's study, with some keys replaced."""
    return lambda label="study", **changes: run_study("diffusion", PAPER | changes, label)


@pytest.fixture(scope="session")
def write_page():
    def write(studies, path):
        studies = [replace(study, provenance=provenance({"seed": 0})) for study in studies]
        render(studies, sections(studies), compute_claims(studies), path)
        return path

    return write


@pytest.fixture(scope="session")
def awkward_labels():
    """Each means something to HTML, mathtext, LaTeX, a legend, a spreadsheet or a path."""
    return ["<script>alert(1)</script>", r"$\frac{a$ & 5% #1", "=1+1", "_x\n\x02日本", "W" * 90]


@pytest.fixture(scope="session")
def scaling_study(run_study):
    """Its fits of 48 rows run out of memory on their worker."""
    settings = {"workers": [1, 4096], "solvers": ["cholesky"], "repeats": 2}
    settings["sizes"] = list(range(8, 65, 8))

    async def short_of_memory(case):
        if case.n == 48:
            raise MemoryError
        return timing.time_on_threads(case, 1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bench, "_time_in_main_thread", short_of_memory)
        return run_study("scaling", settings | {"speedup_size": 64}, "timings")


@pytest.fixture(scope="session")
def studies_of_every_kind(run_study, diffusion, scaling_study, awkward_labels, tmp_path_factory):
    """They have refuted, diverged and failed cases."""
    methods = [*PAPER["strategies"].values(), {"kind": "cta", "local_steps": 4}]
    methods.append({"kind": "atc", "step": {"mu": 100, "decay": 0}})
    ring = {"kind": "ring", "nodes": 8}
    sine = {"data": {"dataset": "sine", "rows": 200, "standardize": False}, "alpha": 1e-6}
    classes = tmp_path_factory.mktemp("data") / "classes.csv"
    classes.write_text("x,<i>y\n" + "".join(f"{x},{'=<b>$a$'[x % 2 :]}\n" for x in range(40)))
    models = {awkward_labels[0]: {"kind": "svm", "kernel": {"gamma": 0.1}}, awkward_labels[1]: {}}
    return [
        diffusion(
            "../<b>paper</b>",
            strategies=dict(zip(awkward_labels, methods, strict=True)),
            topologies={awkward_labels[-1]: ring},
        ),
        run_study("rls", sine | {"kernel": {"gamma": 8}}, "sine"),
        run_study("rls", sine | {"kernel": {"gamma": 0.01}}, "too smooth"),
        run_study(
            "rls", {"data": {"path": classes}, "kernel": {"gamma": 1}, "alpha": 1}, "classes"
        ),
        *(
            run_study("rls", {"data": {"dataset": name}, "splits": splits, "models": models}, name)
            for name, splits in [("iris", 3), ("wine", 1)]
        ),
        scaling_study,
        run_study(
            "kernel_diffusion",
            {
                "data": {"dataset": "diabetes"},
                "random_features": {"count": 10},
                "iterations": 100,
                "splits": 2,
                "topologies": {"ring": ring},
            },
            "kernel",
        ),
    ]


@pytest.fixture(scope="session")
def page(studies_of_every_kind, write_page, tmp_path_factory):
    return write_page(studies_of_every_kind, tmp_path_factory.mktemp("report") / "index.html")
