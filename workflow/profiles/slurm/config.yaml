# Slurm with accounting (sacct). Name the partition and the account on the command line:
#   --default-resources slurm_partition=NAME slurm_account=NAME
executor: slurm
jobs: 50
latency-wait: 60
keep-going: true
slurm-status-command: sacct
slurm-init-seconds-before-status-checks: 10
