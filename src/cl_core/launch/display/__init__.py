"""What the terminal shows of a workflow, in place of Snakemake's block for each job."""
