"""Hot paths and regions, found from the profiler's branch tables."""
