"""What is loaded into the system: configuration words, tables and the stub."""
