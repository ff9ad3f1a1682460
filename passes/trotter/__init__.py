"""Schedules, mixers and the kinetic term."""
