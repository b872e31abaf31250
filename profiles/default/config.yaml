# Snakemake reads this on every run, and lays it over any --profile. Keep site settings out of it.

# A step's key already covers its settings, code version and inputs.
rerun-triggers: [mtime]
# Jobs write to the store atomically, so a killed job leaves nothing that must be kept.
rerun-incomplete: true
keep-going: true
scheduler: greedy
# A live view of the studies, in place of a block for each job. --verbose gives Snakemake's own output.
logger: [cl-core]
