"""What is said in a video: subtitles, transcripts and transcription."""
