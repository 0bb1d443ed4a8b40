from .design import design_stopping_rule as design_stopping_rule
from .interim import Study as Study
from .sample_size import (
    ProblemPlan as ProblemPlan,
    Sizes as Sizes,
    StudyPlan as StudyPlan,
    SuitePlan as SuitePlan,
    plan_study as plan_study,
)
