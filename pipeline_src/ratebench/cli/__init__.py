"""The command line, and all the Python that knows of Snakemake."""
