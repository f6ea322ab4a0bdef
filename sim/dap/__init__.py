"""The DAP: a model of an ARMv4T processor that counts cycles and reports its branches."""
