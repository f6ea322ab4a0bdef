"""RV32IMAC with Zicsr and Zifencei (The RISC-V Instruction Set Manual, volume I, version 20191213).

`builder` has the operations that both encodings share, `standard` and `compressed` their patterns,
and `rv32` the description of the instruction set.
"""
