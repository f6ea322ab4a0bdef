"""Chooses ARM or Thumb for each function, after Wu and Li (2007)."""
