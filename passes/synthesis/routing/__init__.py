"""Synthesis on a coupling map: every two-qubit gate acts on a coupled pair of physical qubits."""
