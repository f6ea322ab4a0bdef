"""Mode and memory region as one decision, for boards."""
