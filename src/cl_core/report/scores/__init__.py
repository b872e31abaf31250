"""From stored predictions to scores, and the folder of each run."""
