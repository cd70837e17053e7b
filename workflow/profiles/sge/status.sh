#!/bin/sh
# Tell Snakemake whether job $1 is running, or how it ended.
# A plain qstat obeys the filters in ~/.sge_qstat, which may hide the job. Asking by number does not.
if job=$(qstat -j "$1" 2>&1); then
    case $job in
        *"error reason"*) echo failed; exit ;;
        *job_number:*) echo running; exit ;;
    esac
fi
case $job in
    *"do not exist"*) ;;
    *) echo running; exit ;;  # The master did not answer.
esac
ending=$(qacct -j "$1" 2>/dev/null | awk '
    $1 == "failed" { failed = $2 }
    $1 == "exit_status" { status = $2; ended = 1 }
    END { if (ended) print failed == 0 && status == 0 ? "success" : "failed" }')
if [ -n "$ending" ]; then
    echo "$ending"
elif ls .snakemake/log/ 2>/dev/null | grep -qx "ratebench.o$1"; then
    # It ran, and its record is late or accounting is off. Snakemake judges it by its output files.
    echo success
else
    # A job that is deleted while it waits leaves neither a record nor a log.
    echo failed
fi
