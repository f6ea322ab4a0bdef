"""A whole system in RTL: a RISC-V core, the profiler, the array, RAM and a UART (docs/soc.md)."""
