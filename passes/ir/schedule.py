"""The anneal that a spec requests, and the schedule of angles that it resolves to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type MixerAngle = float | tuple[float, ...]  # one angle for all qubits, or one per qubit

MIXERS = ("binary", "gray")


@dataclass(frozen=True)
class Anneal:
    """The spec's `anneal` section."""

    steps: int = 10
    time: float | None = None
    gammas: tuple[float, ...] = ()
    betas: tuple[MixerAngle, ...] = ()
    order: int = 1
    shape: str | tuple[float, ...] | None = None  # a name, an expression in t, or s at evenly spaced times
    gammas_in_delta: bool = False  # whether `gammas` must be divided by δ
    mixer: str | None = None  # one of MIXERS; by default gray for a calibrated schedule, else binary
    gamma_factors: tuple[float, ...] = (1.0,)  # multiply the calibrated angles; at evenly spaced times
    beta_factors: tuple[float, ...] = (1.0,)

    @property
    def is_calibrated(self) -> bool:
        return not (self.gammas or self.time or self.shape)

    @property
    def is_gray(self) -> bool:
        return self.mixer == "gray" if self.mixer else self.is_calibrated

    @property
    def needs_flip_scale(self) -> bool:
        return self.gammas_in_delta or bool(self.shape and not self.time)


@dataclass(frozen=True)
class Schedule:
    """Step k applies exp(−i·gammas[k]·H), then rx(−betas[k]) to each qubit of the mixer's basis.

    That basis is binary, except that each of `gray_groups` holds the reflected Gray code of its integer.
    """

    gammas: tuple[float, ...]
    betas: tuple[MixerAngle, ...]
    gray_groups: tuple[range, ...] = ()  # qubits of the multi-bit parameters, least significant first
    loss_evaluations: int = 0  # spent by calibration

    @property
    def mixer(self) -> str:
        return "gray" if self.gray_groups else "binary"

    @property
    def gray_mask(self) -> int:
        """Basis state b has the index b ^ (b >> 1 & gray_mask) in the mixer's basis."""
        return sum((1 << len(group) - 1) - 1 << group.start for group in self.gray_groups)

    def get_mixer_angles(self, qubit_count: int) -> NDArray[np.float64]:
        """Return `betas` as an array of steps × `qubit_count`."""
        angles = np.empty((len(self), qubit_count))
        for step, beta in enumerate(self.betas):
            angles[step] = beta
        return angles

    def to_json(self) -> dict[str, Any]:
        betas = [list(beta) if isinstance(beta, tuple) else beta for beta in self.betas]
        return {"gammas": list(self.gammas), "betas": betas, "mixer": self.mixer}

    def __len__(self) -> int:
        return len(self.gammas)

    def __str__(self) -> str:
        first, last = (format_mixer_angle(self.betas[step]) for step in (0, -1))
        text = f"{len(self):,} steps, γ from {self.gammas[0]:.4g} to {self.gammas[-1]:.4g}, β from {first} to {last}"
        return text + (", Gray mixer" if self.gray_groups else "")


def format_mixer_angle(beta: MixerAngle) -> str:
    """Format `beta` as one number, or as the range over the qubits."""
    return f"[{min(beta):.3g}, {max(beta):.3g}]" if isinstance(beta, tuple) else f"{beta:.4g}"


def round_angles(
    gammas: NDArray[np.float64], betas: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Round `gammas` to 7 digits and `betas` to 6 decimals, so that neither depends on the last bits of exp or BLAS."""
    return np.array([float(f"{gamma:.7g}") for gamma in gammas]), betas.round(6)


def pack_mixer_angles(angles: NDArray[np.float64]) -> tuple[MixerAngle, ...]:
    """Convert `angles`, of steps × qubits, to `Schedule.betas`. A step whose angles are all equal gets one number."""
    return tuple(row[0] if min(row) == max(row) else tuple(row) for row in angles.tolist())
