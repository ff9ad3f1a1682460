"""Studies that compile or simulate a problem many times."""
