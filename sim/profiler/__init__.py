"""The RTL profiler in simulation: its shell and its driver."""
