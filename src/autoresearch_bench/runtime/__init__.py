"""Services of the local machine: child processes, Python environments, and the recognition of secrets."""

from .cache import cache_folder, cache_lock
from .environments import InstallError, PythonEnvironment
from .files import replace_file, replacing, writing
from .processes import PIPE, ChildProcess, Stream, TimeoutExpired, python_calling, run_process
from .secrets import (
    HIDDEN,
    KNOWN_SHAPE,
    SHORTEST_KEY,
    keys_in_shell,
    names_a_secret,
    redact,
    redact_url,
    seems_to_hold_key,
    url_secrets,
)
