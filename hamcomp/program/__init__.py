"""Compiled results as users receive them: Hamiltonians, cost layers and programs."""
