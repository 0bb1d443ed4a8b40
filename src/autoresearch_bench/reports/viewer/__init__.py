"""Shows runs and trials: as text for `show`, and as the explorer page."""
