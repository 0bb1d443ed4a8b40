from .charts import headline_chart as headline_chart, line_styles as line_styles
from .comparison import FIGURE_FORMATS as FIGURE_FORMATS, Comparison as Comparison
