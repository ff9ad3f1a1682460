"""Annealing beside classical training, from one spec."""
