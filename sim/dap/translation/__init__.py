"""Hot code as Python functions: a region of blocks each, with the registers in local variables.

`regions` chooses the blocks, `function` lays them out, `instructions` writes each instruction with
the help of `code` and `flags`, and `cache` decides when to translate and runs the result.
"""
