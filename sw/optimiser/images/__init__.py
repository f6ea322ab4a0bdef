"""Images: the regions of one run, shipped with the program and loaded at reset (docs/images.md)."""
