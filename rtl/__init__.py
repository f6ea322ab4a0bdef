"""Hardware, in Amaranth. Imports nothing else of systemorph."""
