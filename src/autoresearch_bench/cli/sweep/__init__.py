"""What `run`, `resume` and `run_sweep` print before, during and after a sweep. Start at `launch.py`."""
