"""The typed settings of a run, and the reading of users' text, YAML and JSON files.

Start reading at `settings.py`. `validation.py` turns what is wrong with a setting into one plain message.
"""

from .json_file import MAX_DEPTH, is_too_deep, read_json
from .prices import PriceTier, highest_price_of, price_of
from .settings import (
    REPORT_THEIR_COST,
    SWEEP_WIDE,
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
    flatten,
    is_overridable,
    qualify_setting_names,
    section_of,
    unpriced_models,
)
from .text import decode, read_bytes, read_text
from .validation import Choice, Float, Int, OneOrMany, Settings, normal_name, suggest, validate
from .yaml_file import YamlFile, read_yaml
