"""Data tables: reading cells, and encoding them as exact numbers."""
