"""Turns a proposal into a prompt, and a reply into a program. docs/models.md states the rules.

render.py renders the prompt, extract/ takes the program from the reply, and marked_blocks/ restores the code
outside its EVOLVE-BLOCK markers. The other modules read source code for the last two.
"""

from .extract.extraction import Extraction, extract_program
from .extract.reasoning import split_answer
from .extract.several_files import extract_files, from_framework
from .render import Prompter, default_template, for_several_files
