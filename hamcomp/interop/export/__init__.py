"""Export formats of a Hamiltonian."""
