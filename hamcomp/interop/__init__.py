"""Conversions to and from other libraries' objects."""
