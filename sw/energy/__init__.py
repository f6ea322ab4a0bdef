"""Estimates of energy: events, and what each costs (docs/energy.md)."""
