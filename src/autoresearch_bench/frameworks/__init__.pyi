from .command import (
    Command as Command,
    Preset as Preset,
    command_of as command_of,
    resolve_framework as resolve_framework,
)
from .environments import Environment as Environment
from .host import FrameworkHost as FrameworkHost
