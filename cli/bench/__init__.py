"""`systemorph bench`: the published figures, measured on the suite of a checkout."""
