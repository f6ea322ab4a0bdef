"""What an instruction costs on one machine: `fixed` by itself, and with `caches` or a `bus`."""
