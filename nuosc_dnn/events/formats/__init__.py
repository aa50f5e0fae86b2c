"""One small reader for each format of event file."""
