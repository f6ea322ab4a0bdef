"""Chooses modes, given only numbers: it knows no compiler and no program."""
