from .charts import headline_chart as headline_chart
from .comparison import FIGURE_FORMATS as FIGURE_FORMATS, Comparison as Comparison
from .drawing import Styles as Styles, line_styles as line_styles
from .grid import leaders as leaders
