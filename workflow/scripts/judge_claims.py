from pathlib import Path

from ratebench.jobs.process import as_job

with as_job("claims", snakemake.log.job):
    from ratebench.jobs.reporting import judge
    from ratebench.jobs.snapshot import Snapshot

    config = Snapshot.open(snakemake.params.snapshot).config
    judge(config, Path(snakemake.output.claims).parent, snakemake.params.fingerprint)
