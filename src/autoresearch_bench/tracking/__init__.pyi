from . import ui_server as ui_server
from .backend.store import TrackedRun as TrackedRun
from .backend.uri import (
    default_experiment as default_experiment,
    resolve_uri as resolve_uri,
    sqlite_path as sqlite_path,
)
from .fields import (
    RECHECK_SCORE as RECHECK_SCORE,
    SERIES_TAGS as SERIES_TAGS,
    TEST_SCORE as TEST_SCORE,
    TREND_SETTINGS as TREND_SETTINGS,
    TREND_SLOPE as TREND_SLOPE,
    default_params as default_params,
    distinguishes_series as distinguishes_series,
)
from .history import History as History
from .lag import describe_lag as describe_lag, possibly_lagging_sweeps as possibly_lagging_sweeps
from .links import runs_page as runs_page
from .locate import find_store as find_store, find_sweep as find_sweep, read_sweep as read_sweep
from .recorder import Recorder as Recorder
from .writer import RunWriter as RunWriter
