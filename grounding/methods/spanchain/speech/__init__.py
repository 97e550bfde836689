"""Speech as a second likeness for the chain."""
