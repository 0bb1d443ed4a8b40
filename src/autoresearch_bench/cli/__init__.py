"""The commands, one module for each, and what they print. Start reading at `main.py`."""
