from .comparison import FIGURE_FORMATS as FIGURE_FORMATS, Comparison as Comparison
