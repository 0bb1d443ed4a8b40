"""Writes runs to disk and reads them back. docs/formats.md describes the files.

Start with `journal`, the record of one run. `results` derives everything else from it, and `discovery` finds
the runs under a folder. `migrations` reads earlier formats, and `importers` the results of other tools.
"""

from .archive import INDEX, METHODS, PROBLEMS, SWEEPS, is_bundle, unpacked
from .discovery import Loaded, UnstartedRun, load_runs
from .files import DAMAGE, FORMAT_VERSION, describe_damage, load_record, to_json
from .journal.journal import JOURNAL, Journal
from .journal.ledger import SLACK, UNITS, Budget, Ledger, Spend, Step
from .journal.reader import TrialReader, cost_of, starved_besides_trials, still_starved
from .journal.records import (
    CAP_ENDS,
    EARLY_ENDS,
    Call,
    CommandCpu,
    CommandEnd,
    CommandStart,
    End,
    EvaluationRecord,
    Header,
    Launch,
    Overspend,
    Purpose,
    Reevaluation,
    Release,
    Reservation,
    Rollback,
    Span,
    Start,
    TrialRecord,
    median_of,
    unevaluated,
    was_answered,
)
from .lock import LOCK, take_lock
from .manifest import MANIFEST, Manifest, PlannedRun, StoredStart, read_manifest, write_manifest
from .method import METHOD_FILES, method_path, read_method, with_wheels_unpacked, write_method
from .reading import FollowingReader
from .redaction import Redactor
from .results.error_groups import ErrorGroup, ErrorKind, Example, commonest_errors, has_failed, kind_of
from .results.exchange_text import SYSTEM_FIELDS, prompt_text, readable_messages, reply_text, tool_names
from .results.result_file import BEST_PROGRAM, RESULT, write_views
from .results.rows import run_row, step_rows
from .results.run_result import RunFollower, RunResult, to_result
from .results.transcript import Entry, Transcript
from .stopping_rule import PlannedComparison, StoppingRule, row_of
