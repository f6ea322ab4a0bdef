"""The memory unit: lanes, the queues that keep accesses in order, line buffers and the port."""
