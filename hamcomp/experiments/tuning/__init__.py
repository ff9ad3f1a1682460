"""Tuning of a schedule's angles."""

from hamcomp.experiments.tuning.tuner import tune

__all__ = ["tune"]
