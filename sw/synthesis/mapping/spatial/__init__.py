"""Binding where an element has one task: schedule, then add DELs and bridges, then place."""
