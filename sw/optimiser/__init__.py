"""The online optimiser: chooses hot loops, patches them, and reviews the patches."""
