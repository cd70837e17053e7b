#!/bin/sh
# Tell Snakemake whether job $1 is running, or how it ended.
case $(bjobs -noheader -o stat "$1" 2>&1) in
    # LSF forgets a job some time after its end. Snakemake then judges it by its output files.
    DONE* | *"is not found"*) echo success ;;
    EXIT* | ZOMBI*) echo failed ;;
    *) echo running ;;
esac
