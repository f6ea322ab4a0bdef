"""From a plan to a linked program, by our commands or by the user's own."""
