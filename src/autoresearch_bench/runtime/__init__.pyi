from .cache import cache_folder as cache_folder, cache_lock as cache_lock
from .environments import (
    INTERPRETER as INTERPRETER,
    InstallError as InstallError,
    PythonEnvironment as PythonEnvironment,
)
from .files import (
    replace_file as replace_file,
    replace_folder as replace_folder,
    replacing as replacing,
    writing as writing,
)
from .locks import (
    LOCK_FILE as LOCK_FILE,
    LockedEnvironment as LockedEnvironment,
    is_current as is_current,
    resolve as resolve,
    write_lock as write_lock,
)
from .npm import NpmPackages as NpmPackages
from .package_index import index_settings as index_settings
from .processes import (
    PIPE as PIPE,
    ChildProcess as ChildProcess,
    Stream as Stream,
    TimeoutExpired as TimeoutExpired,
    python_calling as python_calling,
    run_process as run_process,
)
from .secrets import (
    HIDDEN as HIDDEN,
    KNOWN_SHAPE as KNOWN_SHAPE,
    SHORTEST_KEY as SHORTEST_KEY,
    file_without_secrets as file_without_secrets,
    holds_api_key as holds_api_key,
    holds_secret as holds_secret,
    is_distinctive as is_distinctive,
    lacks_its_secret as lacks_its_secret,
    map_values as map_values,
    may_name_a_secret as may_name_a_secret,
    names_a_secret as names_a_secret,
    redact as redact,
    redact_url as redact_url,
    redact_urls as redact_urls,
    secrets_in as secrets_in,
    secrets_in_file as secrets_in_file,
    seems_to_hold_key as seems_to_hold_key,
    url_secrets as url_secrets,
    without_secrets as without_secrets,
)
from .tasks import gather_or_cancel as gather_or_cancel
