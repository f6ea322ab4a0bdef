"""`systemorph map`: from a run of a program to an image that ships with it."""
