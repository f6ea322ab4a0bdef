"""The run-time loop that joins the DAP, the profiler and the DNA to the optimiser."""
