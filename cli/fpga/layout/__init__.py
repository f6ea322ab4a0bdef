"""Refines nextpnr's placement of the fabric on an ECP5, and routes it.

The fabric's longest paths cross the part, on nets with hundreds of sinks. nextpnr's placers see
little of such a net but its bounding box, and let the path zigzag inside it. Its routers did not
finish the fabric. nextpnr still packs, checks every site and wire, and states the clock.
"""
