"""ARM and Thumb (ARMv4T), decoded to one micro-op IR."""
