"""Data sets, the artifact store, the stages and the command line."""
