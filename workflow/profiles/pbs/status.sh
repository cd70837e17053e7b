#!/bin/sh
# Tell Snakemake whether job $1 is running, or how it ended. -x needs the server's job history.
if ! job=$(qstat -x -f "$1" 2>&1); then
    # Without history a finished job is unknown. Snakemake then judges it by its output files.
    job=$(qstat -f "$1" 2>&1)
fi
case $job in
    *"job_state = F"*"Exit_status = 0"* | *"Unknown Job Id"*) echo success ;;
    *"job_state = F"*) echo failed ;;
    # A job that moved to another server stays in state M here. Substate 92 says that it has ended
    # there, and Snakemake judges it by its output files.
    *"job_state = M"*"substate = 92"*) echo success ;;
    *) echo running ;;
esac
