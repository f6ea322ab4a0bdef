"""From a data-flow graph to clocks, elements and wires. It starts at `mapper.map_body`."""
