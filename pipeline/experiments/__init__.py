"""Many runs at once: which to make, and the tables and plots that sum them up."""
