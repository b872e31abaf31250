"""What is left to do, for Snakemake and for the terminal."""
