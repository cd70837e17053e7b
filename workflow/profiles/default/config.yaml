# Snakemake applies this to every run. Any step can be repeated, so one that was cut short is.
rerun-incomplete: true
# Snakemake's lock would outlive a run that is killed. The workflow takes one that does not.
nolock: true
quiet: host
