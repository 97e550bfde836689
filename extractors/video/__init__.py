"""Reading a video as a player shows it, and cutting clips from it."""
