"""The SoC under cocotb, seen only through its serial line."""
