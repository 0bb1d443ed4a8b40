from .compose.composer import CONF as CONF, register_options as register_options
from .compose.experiment_file import read_experiment as read_experiment
from .compose.grid import expand as expand, with_problem_options as with_problem_options
from .execute.consent import with_consent as with_consent
from .execute.driver import Display as Display, SweepReport as SweepReport, drive as drive
from .execute.services import Utilisation as Utilisation
from .plan.planner import Plan as Plan
from .plan.resume import plan_launch as plan_launch, plan_resume as plan_resume
