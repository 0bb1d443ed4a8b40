"""Thin wrappers of the Linux features that confine and measure processes. libc.py makes the calls."""
