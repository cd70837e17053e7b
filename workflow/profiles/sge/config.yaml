# Grid Engine. Name the queue and the project in the environment:
#   export RATEBENCH_SUBMIT="-q NAME -P NAME"
# Each site names its own parallel environment (smp here) and exclusive resource (exclusive here).
executor: cluster-generic
jobs: 50
max-threads: 16  # the most cores that a job asks for; no more than one node has
latency-wait: 60
keep-going: true
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: qdel
cluster-generic-submit-cmd: >-
  qsub -terse -V -cwd -S /bin/sh -N ratebench -j y -o .snakemake/log/
  -pe smp {resources.cpus}
  -l mem_free=$(({resources.mem_mb} / {resources.cpus} + 1))M
  -l h_rt=$(({resources.runtime} * 60))
  $([ {resources.exclusive} = 0 ] || echo -l exclusive=true)
  $RATEBENCH_SUBMIT
