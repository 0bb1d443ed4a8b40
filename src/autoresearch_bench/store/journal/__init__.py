"""A run's journal: its `records`, the `journal` file that holds them, and the `ledger` that adds them up."""
