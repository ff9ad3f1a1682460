"""State vector simulation from a loss table, on the CPU."""
