"""Libraries of videos and data sets: their annotations, splits and files. File formats are in readers/."""
