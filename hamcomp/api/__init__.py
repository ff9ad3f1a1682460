"""The top-level library calls."""
