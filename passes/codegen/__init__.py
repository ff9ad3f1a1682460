"""From a circuit to text."""
