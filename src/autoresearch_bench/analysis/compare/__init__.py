"""Compares stored runs at equal spend, and returns a typed `Report`. docs/comparing.md explains each figure.

Start with `build.py`, which calls the rest in order, and `report.py`, which has the records of the result.
"""
