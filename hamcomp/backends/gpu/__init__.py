"""State vector simulation on an NVIDIA GPU, with numba-cuda."""
