from .explorer import explorer_page as explorer_page
from .trial import find_trial as find_trial, trial_text as trial_text
