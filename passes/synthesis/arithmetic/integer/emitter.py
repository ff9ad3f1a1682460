"""Emit the gates of scheduled definitions onto a stack of ancillas. The same code counts and builds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ....ir.circuit import Gates
from ..gate_buffer import GateBuffer
from .counters import RotationCounter, append_conjunction
from .plan import Conjunction, Definition, Parity, Register
from .scheduling import Scope
from .walks import append_sums


class Emitter:
    """Keeps the CX and ancilla counts of a layer and, if `builds_gates`, its `blocks` of gates."""

    def __init__(self, qubit_count: int, max_ancillas: int | None, *, builds_gates: bool) -> None:
        self.qubit_count = qubit_count
        self.max_ancillas = max_ancillas
        self.builds_gates = builds_gates
        self.cx = self.ancilla_count = 0
        self.pair_cx = 0  # the part of `cx` in the quadratic phases, each of which comes with one rotation
        self.blocks = [GateBuffer().to_gates()]
        self.top = qubit_count  # the first free wire
        self.wires: dict[int, int] = {}  # of each bit that is not a weight qubit
        self.read_bits: set[int] = set()  # those that the current stage reads; the others may stay in Gray code
        self.link_wire: int | None = None  # if set, counters use it in place of the first free wire

    @contextmanager
    def compute(self, scope: Scope, buffer: GateBuffer | None = None) -> Iterator[None]:
        """Emit `buffer` and the gates of `scope`, and their inverse on exit."""
        top, buffer = self.top, buffer or GateBuffer()
        self.append_scope(buffer, scope)
        gates = self.emit(buffer)
        yield
        self.cx += buffer.cx
        self.blocks += [] if gates is None else [gates.invert()]
        self.top = top

    def append_scope(self, buffer: GateBuffer, scope: Scope) -> None:
        """Allocate the definitions of `scope`, and append their computation to `buffer`."""
        for batch in scope.batches:
            counters: dict[Definition, RotationCounter] = {}
            for definition in batch.definitions:
                wires = self.allocate(len(definition.bits))
                self.wires.update(zip(definition.bits, wires, strict=True))
                if isinstance(definition, Register):
                    counters[definition] = RotationCounter(wires, definition.constant, definition.shift)
            for part in batch.parts:
                top, temporary = self.top, GateBuffer()
                self.append_scope(temporary, part.scope)
                buffer.extend(temporary)
                sums = {}
                for node, parities in part.terms.items():
                    if isinstance(node, Register):
                        sums[counters[node]] = [(self.to_wires(p), node.terms[p]) for p in parities or node.terms]
                    elif isinstance(node, Conjunction):
                        left, right = (replace(s, parity=self.to_wires(s.parity)) for s in (node.left, node.right))
                        append_conjunction(buffer, self.wires[node.bits[0]], left, right)
                append_sums(buffer, sums, self._find_link_wire(), is_last=not part.scope.batches)
                buffer.extend(temporary.invert())
                self.top = top
            for definition, counter in counters.items():
                counter.read(buffer, self.count_read_bits(definition.bits[:-1]))

    def emit(self, buffer: GateBuffer) -> Gates | None:
        """Append `buffer` to the layer. Returns its gates, if any are built."""
        self.cx += buffer.cx
        self.ancilla_count = max(self.ancilla_count, max(buffer.ancillas, default=0) + 1 - self.qubit_count)
        if not self.builds_gates or not buffer.work:
            return None
        self.blocks.append(buffer.to_gates())
        return self.blocks[-1]

    def allocate(self, count: int) -> range:
        self.top += count
        self.ancilla_count = max(self.ancilla_count, self.top - self.qubit_count)
        return range(self.top - count, self.top)

    def to_wires(self, parity: Parity) -> Parity:
        return frozenset([self.wires.get(bit, bit) for bit in parity])

    def count_read_bits(self, bits: range) -> int:
        """Count `bits` up to the last one that the stage reads."""
        return max((index + 1 for index, bit in enumerate(bits) if bit in self.read_bits), default=0)

    def _find_link_wire(self) -> int | None:
        if self.link_wire is not None:
            return self.link_wire
        return self.top if self.max_ancillas is None or self.top - self.qubit_count < self.max_ancillas else None
