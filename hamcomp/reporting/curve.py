"""A mean and its spread along an axis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    x: list[int]
    mean: list[float]
    spread: list[float]  # the standard deviation
