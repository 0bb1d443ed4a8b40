"""Frameworks' reservations never take the cores of the evaluations that they wait for."""

import pytest

from autoresearch_bench.cluster.actor_pool import room_on, share_for
from autoresearch_bench.cluster.nodes import Node
from autoresearch_bench.core import Limits, Reservation


@pytest.mark.parametrize(
    ("cores", "evaluations", "wanted", "each", "at_once"),
    [
        (2, [1], 0.25, 0.25, 4),
        (2, [1], 1, 1, 1),
        (2, [2], 1, 0, 8),  # No core is left to reserve, so memory alone is the limit.
        (1, [1], 1, 0, 8),
        (8, [1], 1, 1, 4),
        (8, [1, 6], 1, 1, 2),
        (8, [16], 1, 1, 4),
        (3, [1], 4, 1, 1),
    ],
)
def test_what_each_reserves_and_how_many_of_24_run_at_once(cores, evaluations, wanted, each, at_once):
    node = Node("id", "name", {"CPU": cores, "memory": 8 * 2**30})
    room = room_on(node, [Limits(cpus=cpus) for cpus in evaluations])

    share = share_for(Reservation("name", "key", wanted, 1024), [room])

    assert (share.cpus, sum(room.holds([share] * count) for count in range(1, 25))) == (each, at_once)
