from .notes import refusal_notes as refusal_notes
from .numbers import Format as Format, distinct_format as distinct_format
from .stopping import progress_lines as progress_lines, rule_text as rule_text
