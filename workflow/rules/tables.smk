rule tabulate_study:
    """Reduce a study's cells to tidy tables."""
    input:
        marker=plan.marker,
        stamp=study_stamp,
    output:
        tables=report(
            directory(plan.tables / "{study}"),
            patterns=["{table}.csv"],
            category="Tables",
            labels={"study": "{study}", "table": "{table}"},
        ),
    log:
        job=plan.logs / "studies" / "{study}" / "tabulate.log",
    wildcard_constraints:
        study=ANY_STUDY,
    threads: 1
    resources:
        cpus=1,
        mem_mb=plan.requests.tables_mb,
        runtime=plan.requests.tables_minutes,
        exclusive=0,
    params:
        snapshot=plan.snapshot,
        label=plan.label,
        fingerprint=plan.study_fingerprint,
    script:
        "../scripts/tabulate_study.py"


rule judge_claims:
    """Give each of the papers' claims a verdict, from the tables."""
    input:
        tables=STUDY_TABLES,
        stamp=claims_stamp,
    output:
        claims=report(plan.tables / "claims.csv", category="Findings", labels={"file": "claims"}),
    log:
        job=plan.logs / "claims.log",
    threads: 1
    resources:
        cpus=1,
        mem_mb=plan.requests.tables_mb,
        runtime=plan.requests.tables_minutes,
        exclusive=0,
    params:
        snapshot=plan.snapshot,
        fingerprint=plan.claims_fingerprint,
    script:
        "../scripts/judge_claims.py"
