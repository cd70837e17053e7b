"""What the workflow's rules run. Nothing here imports Snakemake."""
