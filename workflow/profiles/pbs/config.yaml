# PBS Professional and OpenPBS. Name the queue and the account in the environment:
#   export RATEBENCH_SUBMIT="-q NAME -A NAME"
executor: cluster-generic
jobs: 50
max-threads: 16  # the most cores that a job asks for; no more than one node has
latency-wait: 60
keep-going: true
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: qdel
cluster-generic-submit-cmd: >-
  qsub -V -N ratebench -j oe -o .snakemake/log/
  -l select=1:ncpus={resources.cpus}:mem={resources.mem_mb}mb
  -l walltime={resources.runtime}:00
  $([ {resources.exclusive} = 0 ] || echo -l place=exclhost)
  $RATEBENCH_SUBMIT
