"""What every layer shares: errors, results, provenance, progress and safe output."""
