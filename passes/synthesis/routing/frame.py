"""The linear map that CX gates build up, and its reduction to a permutation along Steiner trees."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...ir.coupling import Edge, build_bfs_tree


@dataclass
class Frame:
    """`parities[w]` is the mask of variables on wire w after `gates`, and `duals[w]` those that need w in their XOR."""

    parities: list[int]
    duals: list[int]
    depths: list[int]  # the CX layers on each wire
    gates: list[Edge] = field(default_factory=list)

    @classmethod
    def from_placement(cls, variables: Iterable[int]) -> Frame:
        """Return the frame in which wire w holds `variables[w]`."""
        masks = [1 << variable for variable in variables]
        return cls(masks, masks.copy(), [0] * len(masks))

    @property
    def is_permutation(self) -> bool:
        return all(parity.bit_count() == 1 for parity in self.parities)

    @property
    def placement(self) -> list[int]:
        """The variable on each wire of a permutation."""
        return [parity.bit_length() - 1 for parity in self.parities]

    def copy(self) -> Frame:
        return Frame(self.parities.copy(), self.duals.copy(), self.depths.copy(), self.gates.copy())

    def apply_gates(self, gates: Iterable[Edge]) -> list[int]:
        """Apply each CX (control, target) of `gates`, and return the parity that each leaves on its target."""
        visited = []
        for control, target in gates:
            self.parities[target] ^= self.parities[control]
            self.duals[control] ^= self.duals[target]
            self.depths[control] = self.depths[target] = max(self.depths[control], self.depths[target]) + 1
            self.gates.append((control, target))
            visited.append(self.parities[target])
        return visited

    def insert_rotations(self, gates: Sequence[Edge], terms: Sequence[int]) -> list[tuple[int, int, int]]:
        """Apply `gates`, and return them as parity network steps with each of `terms` rotated at its first visit."""
        indices = {term: index for index, term in enumerate(terms)}
        steps = [(-1, wire, indices.pop(parity)) for wire, parity in enumerate(self.parities) if parity in indices]
        for (control, target), parity in zip(gates, self.apply_gates(gates), strict=True):
            steps.append((control, target, -1))
            if parity in indices:
                steps.append((-1, target, indices.pop(parity)))
        return steps

    def eliminate_variable(self, neighbors: Mapping[int, Sequence[int]]) -> int:
        """Leave one variable on one wire and on no other, as in PermRowCol, and return that wire.

        The wire is one whose removal keeps `neighbors` connected. The pair that takes fewest CX is chosen.
        """
        best: tuple[int, list[Edge]] | None = None
        for wire in neighbors:
            if len(build_bfs_tree(neighbors, next(iter(neighbors[wire])), wire)) < len(neighbors) - 1:
                continue
            parents = build_bfs_tree(neighbors, wire)
            for variable in range(len(self.parities)):
                if (self.parities[wire] | self.duals[wire]) >> variable & 1:
                    trial = Frame(self.parities.copy(), self.duals.copy(), self.depths.copy())
                    trial.apply_gates(gate[::-1] for gate in _iter_reduction(parents, trial.parities, variable))
                    trial.apply_gates(_iter_reduction(parents, trial.duals, variable))
                    if best is None or len(trial.gates) < len(best[1]):
                        best = wire, trial.gates
        assert best
        self.apply_gates(best[1])
        return best[0]


def _iter_reduction(parents: dict[int, int], rows: list[int], column: int) -> Iterator[Edge]:
    """Yield pairs (toggled, source) that reduce `column` of `rows` to the root of the tree `parents`."""
    members = {wire for wire in parents if rows[wire] >> column & 1}
    for wire, parent in reversed(parents.items()):
        if wire in members and wire != parent:
            if parent not in members:
                members.add(parent)
                yield parent, wire
            yield wire, parent
