"""Where a stage runs, and how workers share its work."""
