"""Metrics, and the baselines and controls that stand beside every score."""
