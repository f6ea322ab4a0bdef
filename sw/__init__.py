"""What would be software in a real system. Never imports the simulator or cocotb."""
