# bin/snakemake all_tables --profile profiles/cluster-generic
# For any other scheduler. Copy this folder, and change the two commands. These are for PBS Pro.
executor: cluster-generic
jobs: 100
retries: 2
latency-wait: 60
cluster-generic-submit-cmd: >-
  qsub -V -N {rule} -l select=1:ncpus={threads}:mem={resources.mem_mb}mb:ngpus={resources.gpu}
  -l walltime={resources.runtime}:00
cluster-generic-cancel-cmd: qdel
# Without a status command, Snakemake does not notice a job that the scheduler killed outright.
# cluster-generic-status-cmd: a script that takes a job id and prints success, failed or running
default-resources:
  gpu: 0
