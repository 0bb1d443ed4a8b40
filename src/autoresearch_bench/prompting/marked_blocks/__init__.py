"""Keeps the code outside a program's EVOLVE-BLOCK markers, the *fixed code*, as the parent has it.

Start with markers.py. merging.py merges a Python child into its parent, and other_languages.py any other.
"""
