"""Online synthesis. Imports run from `planning` to `image` to `mapping` to `graph`."""
