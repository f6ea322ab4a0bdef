"""Instruction sets, decoded to one micro-op IR. So far: ARM and Thumb (ARMv4T)."""
