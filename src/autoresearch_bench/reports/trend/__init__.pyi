from .plot import MAX_PANELS as MAX_PANELS, plot_trends as plot_trends
from .text import trend_document as trend_document, trend_text as trend_text
