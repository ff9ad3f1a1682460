"""From layers and data to an encoded network."""
