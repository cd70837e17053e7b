# Slurm without accounting: job states come from squeue. Name the partition on the command line:
#   --default-resources slurm_partition=NAME
executor: slurm
jobs: 50
latency-wait: 60
keep-going: true
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
