"""Each stage is a function of a `Plan`. Heavy packages are imported where they are used."""
