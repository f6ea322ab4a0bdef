"""Online synthesis: region, data-flow graph, schedule, placement, configuration, stub."""
