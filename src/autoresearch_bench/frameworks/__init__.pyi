from .command import (
    Command as Command,
    Preset as Preset,
    command_of as command_of,
    with_absolute_paths as with_absolute_paths,
)
from .environments import Environment as Environment
from .host import FrameworkHost as FrameworkHost
