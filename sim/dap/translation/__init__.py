"""Hot code as Python functions: a region of blocks each, with the registers in local variables.

`regions` chooses the blocks, `trees` and `loops` give them a shape, and `function` lays them out.
`steps` and `instructions` write each instruction with the help of `code` and `flags`. `cache`
decides when to translate, and runs the result.
"""
