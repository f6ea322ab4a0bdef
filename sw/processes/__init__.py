"""Child processes. None outlives the block that started it, whatever ends that block."""
