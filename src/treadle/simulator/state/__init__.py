"""What a running kernel has: threads, registers, memory, and the order among its accesses."""
