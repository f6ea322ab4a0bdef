"""A board's peripherals, and the interrupts that they raise."""
