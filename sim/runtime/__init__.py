"""The run-time loop that joins the DAP, the profiler, synthesis and the DNA."""
