from pathlib import Path

from ratebench.jobs.process import as_job

# Each Dask worker imports this file again, under another name.
if __name__ == "__main__":
    with as_job(snakemake.params.label, snakemake.log.job):
        from ratebench.jobs.compute import compute
        from ratebench.jobs.snapshot import Snapshot

        marker, resources = Path(snakemake.output.marker), snakemake.resources
        compute(
            Snapshot.open(snakemake.params.snapshot),
            snakemake.wildcards.study,
            store_folder=marker.parent,
            cores=resources.cpus_per_task if resources.cpus_per_task > 0 else resources.cpus,
            logs=Path(snakemake.log.job).parent,
        )
        marker.touch()
