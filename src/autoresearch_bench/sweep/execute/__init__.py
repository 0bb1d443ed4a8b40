"""Runs a `Plan`. Start reading at `driver.py`."""
