"""The kinds of flag that the commands have, and the flags that several share."""

import argparse
from typing import Any

DEFAULT_STORE = "MLflow's store (default: MLFLOW_TRACKING_URI or outputs/mlflow.db)"


class Parser(argparse.ArgumentParser):
    """A command's arguments."""

    def switch(self, flag: str, help: str) -> None:
        self.add_argument(flag, action="store_true", help=help)

    def value(self, name: str, metavar: str, help: str, type: type = str, **more: Any) -> None:
        """Adds an option or a positional argument. `more` goes to `add_argument`."""
        self.add_argument(name, type=type, metavar=metavar, help=help, **more)

    def repeated(self, flag: str, metavar: str, help: str, type: type = str) -> None:
        """Adds an option that may be given any number of times. Its value is a list."""
        self.value(flag, metavar, f"{help} (repeatable)", type, action="append", default=[])

    def add_direction(self) -> None:
        self.repeated(
            "--direction",
            "[PROBLEM=]max|min",
            "the direction of one unknown problem in another tool's results, or of all",
        )
