"""Hot code as WebAssembly, run by wasmtime.

`cache` decides what to translate, and when. `blocks` writes a basic block, with `operations` and
`accesses` for its micro-ops, `recording` for its branch, and `charges` for its cycles. `units`
links blocks into modules, and `runner` enters them through `runtime`.

Only `charges` knows a processor, through its timing. The rest knows the IR and no instruction set.
"""
