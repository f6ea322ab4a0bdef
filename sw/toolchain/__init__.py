"""Driving GCC and reading what it makes."""
