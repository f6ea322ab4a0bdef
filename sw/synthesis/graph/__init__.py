"""From a body of machine code to its data-flow graph. It starts at `lift.lift`."""
