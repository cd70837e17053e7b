#!/bin/sh
# Tell Snakemake whether job $1 is running, or how it ended.
state=$(qstat | awk -v job="$1" '$1 == job { print $5 }')
case $state in
    *E*) echo failed ;;
    ?*) echo running ;;
    # The accounting record comes a little after the job leaves the queue.
    *) qacct -j "$1" 2>/dev/null | awk '
        $1 == "failed" { failed = $2 }
        $1 == "exit_status" { status = $2; ended = 1 }
        END { print !ended ? "running" : failed == 0 && status == 0 ? "success" : "failed" }' ;;
esac
