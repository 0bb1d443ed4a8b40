"""Turns configs into a checked `Plan`, and writes nothing. Start reading at `planner.py`."""
