"""Estimators of how old prototypes move when the encoder changes. config/methods.yaml registers them."""
