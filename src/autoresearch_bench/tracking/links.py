"""Links to an experiment's table of runs in MLflow's UI, with the columns that tell runs apart."""

import json
from urllib.parse import quote, urlencode

from autoresearch_bench.core import InfrastructureError, digest
from autoresearch_bench.tracking.fields import TEST_SCORE, VALID_RATE
from autoresearch_bench.tracking.history import History

_COLUMNS = {
    "metrics": ("best_score", TEST_SCORE, VALID_RATE),
    "tags": ("problem", "sampler", "seed", "sweep"),
}
_VIEW_TAG = "mlflow.sharedViewState.{key}"
"""A link cannot name columns, but it can name a view that this tag of the experiment holds."""


def runs_page(history: History, preferred: str, sweep_id: str | None) -> str:
    """Returns the link to the runs of the preferred or newest experiment, filtered to any given sweep."""
    names = history.experiments
    if not names:
        return "/"
    experiment_id = max(names, key=lambda id_: (names[id_] == preferred, len(id_), id_))
    # An empty filter is given too, or the browser would restore that of the sweep it showed last.
    query = {"searchFilter": f"tags.sweep_id = '{sweep_id}'" if sweep_id else ""}
    columns = [f"{kind}.`{name}`" for kind, of_kind in _COLUMNS.items() for name in of_kind]
    view = json.dumps({**query, "selectedColumns": columns})
    key = digest(view)
    try:
        history.tag_experiment(experiment_id, _VIEW_TAG.format(key=key), view)
        query = {"viewStateShareKey": key}
    except InfrastructureError:
        pass  # A read-only store is still worth showing, with MLflow's own columns.
    query["workflowType"] = "machine_learning"
    return f"/#/experiments/{experiment_id}/runs?{urlencode(query, quote_via=quote)}"
