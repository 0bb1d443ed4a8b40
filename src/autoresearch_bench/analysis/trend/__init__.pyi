from .analyzer import RunTrendAnalyzer as RunTrendAnalyzer
from .gate import Gate as Gate
from .points import RunScorePoint as RunScorePoint
from .report import RunTrendReport as RunTrendReport, series_label as series_label, trend_notes as trend_notes
