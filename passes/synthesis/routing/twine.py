"""All pairs of n qubits on a line in n² − 1 CX: the "parity twine" of arXiv:2501.14020."""

from ...ir.coupling import Edge


def list_twine_gates(size: int) -> list[Edge]:
    """Return CX gates on a line of `size` wires that visit the parity of every pair, and reverse the line.

    Two CX take the wires (a, b) to (a ⊕ b, a). So a travels to the end and leaves a ⊕ b, a ⊕ c, … behind. In the
    next pass a ⊕ b travels, and leaves b ⊕ c, …. The last chain of CX removes the remaining differences.
    """
    passes = [
        gate for end in range(size - 1, 0, -1) for wire in range(end) for gate in ((wire + 1, wire), (wire, wire + 1))
    ]
    return [*passes, *((wire, wire - 1) for wire in range(size - 1, 0, -1))]
