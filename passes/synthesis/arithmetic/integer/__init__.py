"""Integer arithmetic: the loss as a plan of integer registers, and its lowering to rotation counters."""
