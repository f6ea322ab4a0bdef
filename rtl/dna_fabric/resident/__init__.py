"""What an array has when its contexts are resident: pools, early exits and computed exits."""
