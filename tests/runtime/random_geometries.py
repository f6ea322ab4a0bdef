"""Small arrays of random shape. A few of them have, between them, every kind of hardware."""

import random
from dataclasses import replace

from systemorph.rtl.dna_fabric.geometry import Geometry


def random_geometries(seed, count):
    """Every second one is shared in time. Each is a simulator to build, so all are tiny."""
    chance = random.Random(seed)

    def dealt(*values):
        """One for each geometry. Each kind of array gets them all before any repeats."""
        decks = [chance.sample(values, len(values)) for _ in range(2)]
        return [decks[number % 2][number // 2 % len(values)] for number in range(count)]

    parameters = {
        "port_bits": dealt(32, 64, 128),
        "shadow_registers": dealt(0, 1, 2),
        "segments": dealt(1, 1, 2),
        "load_latency": dealt(2, 3, 3),
        "multiplier_bits": dealt(16, 16, 32),
        "load_lanes": dealt(1, 2, 3),
        "store_lanes": dealt(1, 1, 2),
        "store_queue": dealt(4, 8, 16),
        "iterations": dealt(4, 8, 16),
        "load_history": dealt(1, 3, 6),
        "buffer_lines": dealt(2, 2, 4),
        "lane_slots": dealt(4, 8, 16),
        "input_sources": dealt(8, 12, 16),
        "probes": dealt(3, 5, 8),
        "banks": dealt(1, 2, 3),
        "rams": dealt(0, 1, 1),
    }
    shared = {"slots": dealt(4, 8, 16), "write_ports": dealt(1, 2, 4), "smas": dealt(2, 3, 4)}
    shared |= {"delays": dealt(0, 0, 1), "delay_depth": dealt(2)}
    unshared = {"smas": dealt(7, 8, 9), "delays": dealt(3, 4, 5), "delay_depth": dealt(2, 4, 8)}

    geometries = []
    for number in range(count):
        choices = parameters | (unshared if number % 2 else shared)
        own = {name: values[number] for name, values in choices.items()}
        own["bridges"] = 3 * (own["segments"] - 1)
        fixed = {"amams": 1, "ram_words": 256, "contexts": 64}
        geometries.append(Geometry(name=f"random{number}", **own, **fixed))
    return geometries


def resident(geometry):
    """A shared one with pools in place of its banks."""
    return replace(
        geometry, name=f"resident-{geometry.name}", pool_words=2048, contexts=512, probes=9
    )
