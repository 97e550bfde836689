"""Data sets: their annotations, their protocol, and the files that their videos come from."""
