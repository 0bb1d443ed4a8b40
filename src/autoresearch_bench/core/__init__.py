"""The records, errors and protocols that all packages share."""

from . import amounts, languages, revisions, terminal
from .amounts import budget_text, cost_text, dollars, seconds, whole
from .errors import ActorLost, BenchError, InfrastructureError, brief
from .evaluators import (
    CallableFormat,
    Clock,
    Evaluator,
    EvaluatorFormat,
    FunctionCall,
    Isolation,
    Limits,
    OpenEvolveFormat,
    OutputFormat,
    PathFormat,
    ShellCommand,
    ShinkaFormat,
    SkyDiscoverFormat,
    SpeedUpFormat,
)
from .hashing import derive_seed, digest, sha256_of
from .languages import KNOWN_SUFFIXES, PROGRAM_STEM, PYTHON, Language, language_of
from .lock import Lock
from .log import log_to_stderr, warning_once
from .problem import Problem
from .program_files import (
    ProgramFilesError,
    check_files,
    check_path,
    check_size,
    editable_pattern,
    join_files,
    safe_files,
    split_files,
)
from .protocols import (
    FIRST,
    Account,
    ActorHost,
    Model,
    ModelRequest,
    ModelResponse,
    Priority,
    ProgramEvaluator,
    Reservation,
    Searcher,
    Waste,
)
from .records import (
    CUT_OFF,
    DEFAULT_MODEL,
    INITIAL,
    NOT_EVALUATED,
    TOKEN_LIMITS,
    ApiName,
    Evaluation,
    Kind,
    Message,
    Mode,
    Outcome,
    Reply,
    Status,
    fitness_of,
)
from .syntax import parse
from .terminal import counted, number, one_line, percent, plain, table
from .trials import Candidate, Program, Proposal, Question, Request, Trial
from .utils import T, grouped, timestamp
