"""Upgrading tables of format 2 that were stored before some of its columns were added."""

from dataclasses import replace

import numpy as np

from ratebench.diffusion.methods import METHODS
from ratebench.report.inputs import StudyTables
from ratebench.studies.diffusion.axes import KEY, SKIPPED
from ratebench.studies.format_1.columns import filled, with_ends


def with_remedies(study: StudyTables) -> StudyTables:
    """A diffusion study with the columns from which remedies are worked out."""
    summary = filled(study.tables["summary"], "hessian_trace", "training_seconds")
    return replace(study, tables=study.tables | {"summary": summary})


def with_budgets(study: StudyTables) -> StudyTables:
    """A diffusion study with the columns that came with budgets. Its steps were chosen for risk."""
    summary, curves = study.tables["summary"], study.tables["curves"]
    if "seconds" in curves:
        return study
    last = summary[KEY].merge(curves.drop_duplicates(KEY, keep="last"), how="left")
    is_chosen = summary.mu_chosen_by.fillna("") != ""
    tables = {
        "curves": filled(curves, "seconds"),
        "summary": filled(
            summary,
            "seconds",
            "seconds_to_target",
            messages=last.messages,
            bits=last.bits,
            limit="rounds" if study.config.get("rounds") else "iterations",
            config="",
            chosen_keys=np.where(is_chosen, "step.mu", ""),
            chosen_for=np.where(is_chosen, "risk", ""),
        ),
    }
    if "steps" in study.tables:
        tables["steps"] = filled(study.tables["steps"], "cost")
    return replace(study, tables=study.tables | tables)


def with_rounds(study: StudyTables) -> StudyTables:
    """A diffusion study with the columns that came with federated experiments."""
    summary, curves, replicates = (study.tables[n] for n in ("summary", "curves", "replicates"))
    if "rounds" in summary:
        return study
    ran = summary[summary.status != SKIPPED]
    methods = [METHODS[kind] for kind in ran.kind]
    # A round took `local_steps` iterations, but a user's method communicated when it chose to.
    length = ran.local_steps.astype(float).where([each.cooperates for each in methods], np.inf)
    length = length.where([each.step is not None for each in methods])
    along_curves = curves[KEY].merge(ran[KEY].assign(length=length), how="left").length
    is_scored = "test_score" in curves
    tables = {
        "summary": filled(
            summary,
            *with_ends("test_score", "rounds_to_target"),
            "epochs",
            "target_score",
            rounds=ran.iteration.astype(float) // length,
            rounds_to_target=ran.iterations_to_target // length,
            local_epochs=0,
            stragglers=0.0,
            server="",
            probability=1.0,
            has_optimum=True,
            precision="double",
        ),
        "curves": filled(
            curves,
            "epochs",
            *with_ends("test_score") * is_scored,
            rounds=curves.iteration // along_curves,
            estimated=False,
        ),
        "replicates": filled(replicates, *["test_score"] * is_scored),
    }
    return replace(study, tables=study.tables | tables)
