"""The DNA under the harness: its shell, and the driver that the stub talks to."""
