"""Loads problems: built in, from autoresearch-problems, or from a user's folder.

Start at `catalog.load_problem`. A reader in `formats/` turns a folder into a `ProblemDefinition`, the run's
settings turn that into a `Problem`, and `checks` refuses settings that would have no effect. `files` says
which files reach the evaluator, and `identity` has the hashes that a run records.
"""

from .catalog import direction_lookup, known_direction, load_problem, problem_ids
from .definition import ProblemDefinition, ProblemReader
from .editable import read_given_program
from .files import read_evaluator_files
from .identity import granted_hash, problem_hashes
from .library import ACCEPT_NONSENSE, library_ids
from .names import expand_names, names_folder
from .requirements import installed, locked, read_lock, with_lock
from .source import read_program
from .spec import Spec
