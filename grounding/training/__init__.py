"""The training loop, with its sampling, augmentation, checkpoints and curves."""
