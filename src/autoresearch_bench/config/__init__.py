"""The typed settings of a run, and the reading of users' text, YAML and JSON files.

Start reading at `settings.py`. `validation.py` turns what is wrong with a setting into one plain message.
"""

from .json_file import MAX_DEPTH, is_too_deep, read_json
from .keys import SWEEP_WIDE, flatten, is_overridable, section_of
from .prices import REPORT_THEIR_COST, PriceTier, highest_price_of, price_of, unpriced_models
from .settings import (
    BudgetConfig,
    ClusterConfig,
    Count,
    EvaluationConfig,
    ModelConfig,
    NonNegative,
    Positive,
    ProblemConfig,
    RunConfig,
    SamplerConfig,
    ServerUrl,
    Share,
    TellOrder,
    TrackingConfig,
    TrendConfig,
    default_settings,
    qualify_setting_names,
)
from .text import decode, read_bytes, read_text
from .validation import Choice, Float, Int, OneOrMany, Settings, normal_name, suggest, validate
from .yaml_file import YamlFile, read_yaml
