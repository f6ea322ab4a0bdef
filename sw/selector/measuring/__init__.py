"""Runs linked programs, and says where their cycles go and whether they behave."""
