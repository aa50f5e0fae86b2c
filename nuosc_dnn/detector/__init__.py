"""What a detector sees of an event: thresholds and smearing as data, and sums over each species."""
