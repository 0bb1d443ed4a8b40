"""The exact packages of a problem's own Python environment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lock:
    """Resolved requirements. Each entry is a line of a requirements file."""

    pins: tuple[str, ...]
    """One for each package, such as `numpy==1.26.4`. They are part of the problem's identity."""
    indexes: tuple[str, ...] = ()
    """The options by which the requirements say where packages are, such as `--extra-index-url URL`."""
    paths: tuple[str, ...] = ()
    """The package files and the folders of packages that the requirements name on this machine."""
