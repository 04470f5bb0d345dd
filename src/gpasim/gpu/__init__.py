"""The device: clocks, work and its cost, command lists, queues and fences."""
