"""What the model does differently for RISC-V: one hart, in machine mode, with no interrupts."""
