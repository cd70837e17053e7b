rule render_report:
    """Draw the tables and the verdicts into one self-contained page."""
    input:
        tables=STUDY_TABLES,
        claims=plan.tables / "claims.csv",
        stamp=report_stamp,
    output:
        page=report(plan.config.report, category="Findings", labels={"file": "report"}),
    log:
        job=plan.logs / "report.log",
    threads: plan.requests.drawing_cores
    resources:
        cpus=1,
        mem_mb=plan.requests.tables_mb,
        runtime=plan.requests.tables_minutes,
        exclusive=0,
    params:
        snapshot=plan.snapshot,
        fingerprint=plan.report_fingerprint,
    script:
        "../scripts/render_report.py"
