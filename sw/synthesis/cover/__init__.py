"""Covering all of a program's hot code with contexts, for an array in which they stay resident."""
