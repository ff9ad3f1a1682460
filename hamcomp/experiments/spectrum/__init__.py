"""The lowest energy levels along an anneal, and its gap."""
