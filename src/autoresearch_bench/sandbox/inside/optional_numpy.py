"""numpy, or an empty stand-in for it, since a problem's own environment need not have it."""

from importlib.util import find_spec
from types import GenericAlias, SimpleNamespace
from typing import TYPE_CHECKING

__all__ = ["HAS_NUMPY", "np"]

HAS_NUMPY = find_spec("numpy") is not None

if TYPE_CHECKING or HAS_NUMPY:
    import numpy as np
else:

    class _Absent:
        """Has no instances, so no value is taken for one of numpy's."""

        __class_getitem__ = classmethod(GenericAlias)

    np = SimpleNamespace(**dict.fromkeys(("ndarray", "generic", "number", "dtype", "uint8"), _Absent))
