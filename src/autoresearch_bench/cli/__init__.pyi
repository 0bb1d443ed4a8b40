from .main import main as main
from .sweep.launch import launch as launch
from .sweep.summary import describe_stop as describe_stop
