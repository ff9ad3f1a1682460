"""From a network to the Z terms of its loss."""
