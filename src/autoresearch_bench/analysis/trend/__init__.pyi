from .analyzer import RunTrendAnalyzer as RunTrendAnalyzer
from .gate import Gate as Gate
from .report import (
    RunTrendReport as RunTrendReport,
    onset_of as onset_of,
    series_label as series_label,
    trend_notes as trend_notes,
)
from .series import RunScorePoint as RunScorePoint
