"""Responses: the probability of each class and reconstructed energy at each true energy, and the ways to make one."""
