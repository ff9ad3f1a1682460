"""Upper bounds on the size of the expansion, without listing any term."""
