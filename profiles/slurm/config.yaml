# bin/snakemake all_tables --profile profiles/slurm
# Copy this folder, and put your site's settings in the copy. docs/how-to/slurm.md explains them.
executor: slurm
jobs: 100
retries: 2
latency-wait: 60
default-resources:
  # SIGTERM two minutes before the time limit makes training save its progress. The retry goes on from there.
  slurm_extra: "'--signal=TERM@120'"
  # All of a job's GPUs must be in one machine.
  nodes: 1
  # slurm_account: my_account
  # slurm_partition: gpu
  # A type of card. Use this and not `gres`, which would ask for a second GPU.
  # gpu_model: a100

# The one queued rule that needs no GPU.
set-resources:
  prepare_images:
    gpu_model: 0
    # slurm_partition: cpu

# Without an accounting database, Snakemake never sees a job finish unless it asks squeue:
# slurm-status-command: squeue
