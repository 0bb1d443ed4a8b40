from . import (
    decline as decline,
    estimates as estimates,
    sequential as sequential,
    significance as significance,
)
from .decline import NO_SCORE as NO_SCORE, change_point as change_point
from .monitor import Direction as Direction, Status as Status, monitor as monitor
from .sequential import Looks as Looks, WorstCaseTest as WorstCaseTest
from .significance import (
    LEVEL as LEVEL,
    Array as Array,
    Interval as Interval,
    Sizes as Sizes,
    Stratum as Stratum,
    rounded as rounded,
)
from .spending import Allowance as Allowance
from .trend import (
    ScoreTrend as ScoreTrend,
    as_fitness as as_fitness,
    compute_trend as compute_trend,
    slope_of as slope_of,
)
