from .files import site_file as site_file
from .server import SiteServer as SiteServer
from .study import Study as Study
from .trial import find_trial as find_trial, trial_text as trial_text
