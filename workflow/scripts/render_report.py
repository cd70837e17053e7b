from pathlib import Path

from ratebench.jobs.process import as_job

with as_job("report", snakemake.log.job):
    from ratebench.jobs.reporting import render
    from ratebench.jobs.snapshot import Snapshot

    render(
        Snapshot.open(snakemake.params.snapshot).config,
        tables_root=Path(snakemake.input.claims).parent,
        page=Path(snakemake.output.page),
        cores=snakemake.threads,
        fingerprint=snakemake.params.fingerprint,
    )
