"""Makes the config of each run. `grid.py` expands Hydra overrides, and `experiment_file.py` reads a file."""
