"""Generator events: reading, selection and reweighting."""
