"""`systemorph soc`: a program on the system that is all RTL, with its image and without."""
