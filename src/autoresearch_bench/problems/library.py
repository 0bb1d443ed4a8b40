"""Loads problems from the installed autoresearch-problems library. Its own runner is never used."""

import importlib
import importlib.util
import re
from collections.abc import Iterable
from typing import Any

from autoresearch_bench.config import validate
from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.definition import DEFAULT, ProblemDefinition
from autoresearch_bench.problems.spec import Spec

PACKAGE = "autoresearch_problems"
INSTALL = (
    'pip install "autoresearch-problems @ git+https://github.com/vicruz99/autoresearch-problems'
    '@f6970488eba96a544254a742dcd006f4410912ed"'
)

_NUMBER = re.compile(r"(?<![\w.])\d+(\.\d+)?(?!\w|\.\d)")


# Facts about the library at that commit, which hold whether or not it is installed.
_NAMES = {
    "analysis": """erdos_min_overlap first_autocorrelation_inequality flat_polynomials
        gagliardo_nirenberg_inequality hausdorff_young_inequality second_autocorr_ineq
        sphere_packing_uncertainty third_autocorr_ineq young_convolution_inequality""",
    "combinatorics": """cap_set edges_vs_triangles erdos_szekeres_happy_ending finite_field_nikodym_problem
        imo_2025_p6 no_isosceles_triangles online_bin_packing ring_loading_problem sums_differences""",
    "geometry": """circle_packing equidistant_points_in_convex_polygons kakeya_needle_2d kakeya_needle_3d
        kissing_cylinders kissing_number_3d kissing_number_5d kissing_number_6d kissing_number_7d
        kissing_number_9d kissing_number_10d kissing_number_11d minimizing_max_min_dist_2d
        minimizing_max_min_dist_3d moving_sofa_2d moving_sofa_3d no_5_on_sphere ovals_problem
        packing_circles_max_sum_radii packing_unit_cubes spherical_t_design_n24_t7 tammes_n14 tammes_n24
        thomson_n32""",
    "number_theory": """difference_bases finite_field_kakeya finite_field_kakeya/d2 finite_field_kakeya/d3
        finite_field_kakeya/d4 finite_field_kakeya/d5 finite_field_sum_product_problem
        prime_number_theorem""",
}
_MINIMISED = {
    "analysis/erdos_min_overlap",
    "analysis/first_autocorrelation_inequality",
    "analysis/flat_polynomials",
    "analysis/third_autocorr_ineq",
    "number_theory/finite_field_sum_product_problem",
}
MAXIMIZE = {
    f"{category}/{name}": f"{category}/{name}" not in _MINIMISED
    for category, names in _NAMES.items()
    for name in names.split()
}

BUILT_IN_EQUIVALENTS = {
    "analysis/erdos_min_overlap": "erdos_min_overlap",
    "analysis/first_autocorrelation_inequality": "autocorrelation_1",
    "combinatorics/cap_set": "cap_set",
    "geometry/packing_circles_max_sum_radii": "circle_packing",
}
"""Library problems whose score a built-in problem defines too."""

ACCEPT_NONSENSE = {
    "analysis/gagliardo_nirenberg_inequality": "A degenerate function scores above the reference.",
    "analysis/second_autocorr_ineq": "The formula is not the paper's: [1.0] scores above the reference. "
    "Prefer autocorrelation_2.",
    "analysis/third_autocorr_ineq": "The formula is not the paper's: random signs beat the reference. "
    "Prefer autocorrelation_3.",
    "analysis/young_convolution_inequality": "A single spike scores 1, which no real solution reaches.",
    "geometry/packing_circles_max_sum_radii": "Circles with NaN centres skip every check and can score "
    "2600. Prefer circle_packing.",
    **{f"geometry/kakeya_needle_{d}d": "A meaningless output gets the best possible score." for d in (2, 3)},
    **{f"geometry/moving_sofa_{d}d": "A sofa that never moves beats the initial program." for d in (2, 3)},
    **{
        f"geometry/kissing_number_{d}d": "Copies of one tiny vector count as distinct spheres. "
        "Prefer kissing_number."
        for d in (5, 6, 7, 9, 10, 11)
    },
}
"""Problems whose evaluator is known to reward a meaningless output. A sweep needs consent to run them."""

CAUTIONS = ACCEPT_NONSENSE | {
    "combinatorics/sums_differences": "The prompt states one formula and the evaluator scores another."
}

RECORDS_BEHIND_SCORES = {
    "geometry/minimizing_max_min_dist_2d": (12.889266112, 12.889266112**-0.5),
    "geometry/minimizing_max_min_dist_3d": (4.165849767, 4.165849767**-0.5),
}
"""The records to redact from prompts whose scores are divided by the record, so that the reference is 1."""


def is_installed() -> bool:
    return importlib.util.find_spec(PACKAGE) is not None


def library_ids() -> list[str]:
    return [str(problem_id) for problem_id in _registry().list_problems()]


def read_library_problem(problem_id: str) -> ProblemDefinition:
    registry = _registry()
    try:
        loaded = registry.load(problem_id)
    except Exception as error:
        parent = problem_id.rpartition("/")[0]
        fix = f"Use {parent} with problem.parameters." if parent in library_ids() else "Choose another."
        raise BenchError(
            f"autoresearch-problems lists {problem_id} but cannot load it ({error}). {fix}"
        ) from error
    fields = {name: getattr(loaded, name, None) for name in Spec.model_fields} | {"name": problem_id}
    spec = validate(
        Spec, {name: value for name, value in fields.items() if value is not None}, lambda _: problem_id
    )
    records = RECORDS_BEHIND_SCORES.get(problem_id, (spec.known_best_score,))
    hidden = [record for record in records if record and record not in spec.parameters.values()]
    prompts = _variants(loaded.initial_prompt, loaded.initial_prompts) or {DEFAULT: spec.description}
    return ProblemDefinition(
        spec=spec,
        files={"evaluator.py": loaded.evaluator_code.encode()},
        programs=_variants(loaded.initial_program, loaded.initial_programs),
        prompts={name: _redact_records(hidden, prompt) for name, prompt in prompts.items()},
        cautions=(CAUTIONS[problem_id],) if problem_id in CAUTIONS else (),
    )


def _registry() -> Any:
    if not is_installed():
        raise BenchError(f"The library autoresearch-problems is not installed. Install it with:\n  {INSTALL}")
    try:
        return importlib.import_module(PACKAGE).registry
    except Exception as error:
        raise BenchError(
            f"autoresearch-problems cannot be imported ({error}). Install it again with:\n  {INSTALL}"
        ) from error


def _variants(default: str | None, named: dict[str, str]) -> dict[str, str]:
    return ({DEFAULT: default} if default else {}) | named


def _redact_records(records: Iterable[float], prompt: str) -> str:
    """Redacts each record from a prompt, rounded or not. A plain figure, such as 0.5, is kept."""

    def replace(match: re.Match[str]) -> str:
        value, decimals = float(match[0]), len(match[1] or ".") - 1
        if decimals >= 3:
            stated = any(abs(value - abs(record)) < max(10**-decimals, 1e-12) for record in records)
        else:
            stated = (value >= 10 or decimals == 2) and value in map(abs, records)
        return "[withheld]" if stated else match[0]

    return _NUMBER.sub(replace, prompt)
