"""What runs on the SoC beside the program: start-up code, stubs, and their loading."""
