"""From stored predictions to scores, metrics and tables. Imports neither torch nor transformers."""
