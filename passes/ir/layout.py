"""The assignment of weight bits to the physical qubits of a coupling map."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Weight bit k starts on physical qubit `initial[k]` and is measured on `final[k]`.

    The register has `size` qubits. Those that hold no weight bit are 0 before and after each cost layer.
    """

    size: int
    initial: tuple[int, ...]
    final: tuple[int, ...]

    def to_json(self) -> dict[str, list[int]]:
        return {"initial": list(self.initial), "final": list(self.final)}
