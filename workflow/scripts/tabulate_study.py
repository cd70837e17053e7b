from pathlib import Path

from ratebench.jobs.process import as_job

with as_job(snakemake.params.label, snakemake.log.job):
    from ratebench.jobs.reporting import tabulate
    from ratebench.jobs.snapshot import Snapshot
    from ratebench.runtime.permissions import withholding
    from ratebench.runtime.store import DiskStore, MissingRecord

    snapshot, name = Snapshot.open(snakemake.params.snapshot), snakemake.wildcards.study
    study, marker = snapshot.study(name), Path(snakemake.input.marker)
    store, tables = DiskStore(marker.parent), Path(snakemake.output.tables)
    try:
        with withholding(snapshot.studies[name].umask):
            tabulate(snapshot.config, study, store, tables, snakemake.params.fingerprint)
    except MissingRecord:
        marker.unlink()  # so that the next run computes before it tabulates
        raise
