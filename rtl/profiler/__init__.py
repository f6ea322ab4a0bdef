"""The hardware profiler: selector, compressor, branch tables and hot-path walker."""
