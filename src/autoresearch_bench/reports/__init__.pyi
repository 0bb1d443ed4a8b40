from .document import plan_json as plan_json
from .overview import error_lines as error_lines, overview_text as overview_text
from .plan import plan_text as plan_text
