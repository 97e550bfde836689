"""Arrays to spans: methods, the trainer, metrics and baselines."""
