"""From a proposal to a prompt, and from a reply to a program."""

from autoresearch_bench.prompting.extract.extraction import Extraction, extract_program, with_fixed_code
from autoresearch_bench.prompting.render import Prompter, default_template

__all__ = ["Extraction", "Prompter", "default_template", "extract_program", "with_fixed_code"]
