"""Services of the local machine: child processes, Python environments, and the recognition of secrets."""

from .cache import cache_folder, cache_lock
from .environments import INTERPRETER, InstallError, PythonEnvironment
from .files import replace_file, replace_folder, replacing, writing
from .locks import LOCK_FILE, LockedEnvironment, is_current, resolve, write_lock
from .npm import NpmPackages
from .package_index import index_settings
from .processes import PIPE, ChildProcess, Stream, TimeoutExpired, python_calling, run_process
from .secrets import (
    HIDDEN,
    KNOWN_SHAPE,
    SHORTEST_KEY,
    file_without_secrets,
    holds_api_key,
    is_distinctive,
    lacks_its_secret,
    map_values,
    may_name_a_secret,
    names_a_secret,
    overwrite_secrets,
    redact,
    redact_url,
    redact_urls,
    secrets_in,
    seems_to_hold_key,
    url_secrets,
    without_secrets,
)
