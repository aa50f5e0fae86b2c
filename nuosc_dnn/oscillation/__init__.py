"""Oscillation parameters, and three-flavour probabilities in matter."""
