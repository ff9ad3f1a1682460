"""Atomic files, diagnostics, parallel jobs and memory limits."""
