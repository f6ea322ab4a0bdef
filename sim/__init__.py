"""The DAP model, the cocotb harness and the run-time loop that joins them."""
