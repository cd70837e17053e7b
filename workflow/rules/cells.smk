# Cells go to a store that is not a declared output, so Snakemake never deletes finished work.
# The markers are temporary: whenever a table is to be made, its cells are verified first.
# One that a stopped run leaves behind counts only for a study of the same fingerprint.


rule compute_cells:
    """Fan a study's missing cells out over a Dask cluster."""
    input:
        files=study_files,
        stamp=study_stamp,
    output:
        marker=temp(plan.store / "{study}.computed"),
    log:
        job=plan.logs / "studies" / "{study}" / "compute.log",
    retries: plan.requests.continuations
    threads: plan.requests.threads
    resources:
        cpus=plan.requests.cores,
        cpus_per_task=plan.requests.cores,
        mem_mb=plan.requests.compute_mb,
        runtime=plan.requests.compute_minutes,
        exclusive=0,
    params:
        snapshot=plan.snapshot,
        label=plan.label,
        fingerprint=plan.study_fingerprint,
    script:
        "../scripts/compute_cells.py"


rule measure_scaling:
    """Time the solvers, with nothing else running."""
    input:
        files=study_files,
        stamp=study_stamp,
    output:
        marker=temp(plan.store / "{study}.measured"),
    log:
        job=plan.logs / "studies" / "{study}" / "measure.log",
    retries: plan.requests.continuations
    threads: plan.requests.threads
    resources:
        cpus=plan.requests.cores,
        cpus_per_task=-1,  # no count: Slurm then gives an exclusive job every core of its node
        mem_mb=plan.requests.compute_mb,
        runtime=plan.requests.compute_minutes,
        exclusive=1,
        slurm_extra="--exclusive",
    params:
        snapshot=plan.snapshot,
        label=plan.label,
        fingerprint=plan.study_fingerprint,
    script:
        "../scripts/compute_cells.py"
