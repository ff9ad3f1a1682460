"""Strategies that build the cost layer exp(−iγH), and the selection among them."""
