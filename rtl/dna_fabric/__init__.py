"""The DNA: a reconfigurable array that runs loops as pipelined, atomic iterations."""
