"""Runs programs, evaluators and frameworks in confined processes.

Start with `Sandbox` in sandbox.py. stages.py lists the jobs of one evaluation, job_plans.py gives each its
server and limits, launcher.py starts the confined processes, and `inside` is the code that runs in them.
"""

from .consent import has_consent, local_sandbox
from .dependencies import dependency_versions, environment_folder, missing_module_advice
from .framework_process import SupervisedCommand, end_of, supervised
from .guards import REQUIRED_GUARDS, candidates_lack, command_guards, refusal, remedy
from .inside.framework_confinement import GUARDS
from .inside.linux import folders, paths
from .inside.linux.paths import library_variable
from .launch_check import MAX_EVALUATIONS
from .parallel import evaluate_in_parallel
from .retries import MAX_TRIES, SIGNALLED_CODES
from .sandbox import Sandbox
from .toolchain import install_wrappers
from .workspace import temporary_root
