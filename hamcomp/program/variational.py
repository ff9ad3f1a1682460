"""The Trotter steps with their angles as Qiskit parameters."""

from dataclasses import replace
from typing import Any

import numpy as np

from hamcomp.passes.ir.circuit import Circuit, Gates
from hamcomp.passes.ir.gate_table import Kind
from hamcomp.passes.ir.schedule import Schedule


def list_parameter_values(schedule: Schedule) -> list[float]:
    """Return every β of `schedule` and then every γ, which is the order in which Qiskit sorts the parameters."""
    return np.hstack([*schedule.betas, schedule.gammas]).tolist()


def parameterize_blocks(circuit: Circuit, schedule: Schedule) -> list[tuple[Gates, Any]]:
    """Return the blocks of `circuit` with the vectors γ and β in place of the angles of `schedule`.

    A step with an angle for each qubit takes that many consecutive elements of β.
    """
    from qiskit.circuit import ParameterVector

    betas = iter(ParameterVector("β", len(list_parameter_values(schedule)) - len(schedule)))
    blocks: list[tuple[Gates, Any]] = [circuit.blocks[0]]
    for step, gamma in enumerate(ParameterVector("γ", len(schedule))):
        (layer, _), (mixer, _) = circuit.blocks[2 * step + 1 : 2 * step + 3]
        blocks.append((layer, gamma))
        if not isinstance(schedule.betas[step], tuple):
            blocks.append((mixer, next(betas)))
            continue
        is_rotation = mixer.kinds == Kind.RX
        mixer = replace(mixer, angles=-1.0 * is_rotation, scaled=is_rotation)
        blocks += [(mixer[row : row + 1], next(betas) if is_rotation[row] else 0.0) for row in range(len(mixer))]
    return [*blocks, *circuit.blocks[2 * len(schedule) + 1 :]]
