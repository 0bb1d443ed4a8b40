from .api import (
    build_sampler as build_sampler,
    check_sampler as check_sampler,
    compare_runs as compare_runs,
    evaluate_program as evaluate_program,
    load_results as load_results,
    run_sweep as run_sweep,
)
from .core import (
    BenchError as BenchError,
    Candidate as Candidate,
    Evaluation as Evaluation,
    Program as Program,
    Proposal as Proposal,
    Question as Question,
    Reply as Reply,
    Trial as Trial,
)
from .samplers import Sampler as Sampler

__version__: str
