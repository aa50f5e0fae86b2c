"""The measurements behind docs/results.md. Run ``python -m validation --help`` in the repository's root."""
