"""What an instruction costs: `fixed` by itself, with `caches` or a `bus`, or on an `arm9`."""
