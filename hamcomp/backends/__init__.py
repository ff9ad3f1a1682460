"""Back ends that run a program and return what they measured."""
