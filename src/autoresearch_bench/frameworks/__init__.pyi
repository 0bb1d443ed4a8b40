from .admission import check_guards as check_guards, guards_to_waive as guards_to_waive
from .command import (
    Command as Command,
    Preset as Preset,
    command_of as command_of,
    resolve_framework as resolve_framework,
)
from .environments import Environment as Environment
from .host import FrameworkHost as FrameworkHost
from .workspace import task_text as task_text
