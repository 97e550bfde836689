"""From settings and inputs to the names of the artifacts that a task needs."""
