"""The loss as numbers: the forward pass, the loss table and its exact minimum."""
