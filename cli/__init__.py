"""Commands, tool set-up and reports."""
