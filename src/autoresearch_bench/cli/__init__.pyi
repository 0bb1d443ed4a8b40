from .main import main as main
from .sweep.launch import describe_stop as describe_stop, launch as launch
