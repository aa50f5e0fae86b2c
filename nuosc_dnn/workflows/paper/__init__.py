"""Reproducing every figure of arXiv:2405.15867, from event files to one page. Start reading at ``run``."""
