"""`systemorph setup`: the tools that the other commands run."""
