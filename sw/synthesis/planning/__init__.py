"""Which mappings make up a region, what it should gain, and why it fell short."""
