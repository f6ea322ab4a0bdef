"""Builds Amaranth blocks into a simulator, and runs Python jobs inside it under cocotb."""
