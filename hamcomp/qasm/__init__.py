"""Read OpenQASM: hamcomp's own subset with a fast, strict reader, and everything else with Qiskit and openqasm3."""

from hamcomp.qasm.loading import read_qasm

__all__ = ["read_qasm"]
