"""Binding where elements are shared in time: each task is scheduled, placed and routed at once."""
