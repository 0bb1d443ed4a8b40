import gc
import weakref
from collections import Counter
from statistics import mean

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.samplers import (
    IslandsSampler,
    IterativeSampler,
    MapElitesSampler,
    RandomSampler,
    SequentialSampler,
)
from autoresearch_bench.samplers.contract_check import check_sampler
from tests.support.simulated_search import parent_indices, program, search

SEARCHES = [IterativeSampler, SequentialSampler, IslandsSampler, MapElitesSampler]


def noise(index, proposal, rng):
    return program(index, rng.random(), f"x = {index}" + " " * rng.randrange(100))


def rising(index, proposal, rng):
    return program(index, index + 1.0)


def shown(trials):
    return {p.index for trial in trials for p in [*trial.proposal.parents, *trial.proposal.inspirations]}


@pytest.mark.parametrize("cls", [RandomSampler, *SEARCHES])
def test_every_sampler_keeps_the_contract(cls):
    check_sampler(cls, trials=100)


@pytest.mark.parametrize(
    "make",
    [
        lambda: IterativeSampler(samples_per_step=1, max_errors=0),
        lambda: SequentialSampler(generation_size=1, restart_every=1, best_last=False),
        lambda: IslandsSampler(num_islands=1, num_parents=9, temperature=1e-300, reset_every=1, width=1),
        lambda: MapElitesSampler(features="size", bins=1, num_islands=1, migrate_every=1, num_inspirations=0),
    ],
)
def test_extreme_settings_keep_the_contract(make):
    check_sampler(make, trials=30, metrics={"size": 1e308})


@pytest.mark.parametrize("maximize", [True, False])
@pytest.mark.parametrize(("calls", "seeds"), [(50, 20), (1000, 2)])
@pytest.mark.parametrize("cls", SEARCHES)
def test_each_search_beats_random_where_building_on_a_parent_pays(cls, calls, seeds, maximize):
    def child(index, proposal, rng):
        """A fifth of replies are unusable, and most children are worse than their parent."""
        fitness = proposal.parents[-1].fitness + rng.gauss(-0.2, 1)
        code = f"x = {index}" + " + y" * rng.randrange(20)
        return (
            program(index, fitness if maximize else -fitness, code, maximize) if rng.random() > 0.2 else None
        )

    def bests(make):
        return [max(trial.fitness for trial in search(make(), calls, child, seed)) for seed in range(seeds)]

    ours, baseline = bests(cls), bests(RandomSampler)
    assert mean(ours) > 1.5 * mean(baseline)
    assert mean(a > b for a in ours for b in baseline) > 0.8


@pytest.mark.parametrize(
    "make",
    [
        IterativeSampler,
        lambda: IslandsSampler(num_islands=2, reset_every=5),
        lambda: MapElitesSampler(bins=2, migrate_every=5),
    ],
)
def test_the_best_is_never_lost_in_a_small_population_of_negative_scores(make):
    def child(index, proposal, rng):
        return program(index, -1.0 if index == 3 else -2 - rng.random(), "x" * (index + 1))

    trials = search(make(), 1000, child, initial=program(INITIAL, -9.0))
    assert Counter(parent_indices(trials[-100:])).most_common(1)[0][0] == 3


@pytest.mark.parametrize("score", [lambda index: index / 7, lambda index: 1.0], ids=["distinct", "tied"])
@pytest.mark.parametrize("cls", [RandomSampler, *SEARCHES])
def test_state_stays_bounded(cls, score):
    sampler = cls()
    trials = search(sampler, 1500, lambda index, *_: program(index, score(index)))
    programs = [weakref.ref(trial.program) for trial in trials]
    del trials
    gc.collect(1)
    assert sum(reference() is not None for reference in programs) <= 400


def test_random_always_starts_from_the_initial_program():
    assert shown(search(RandomSampler(width=2), 20, rising)) == {INITIAL}


def test_iterative_shows_each_step_the_best_so_far():
    scores = [1, 5, 2, 4, 5, None, 6, 0, 0, 0]
    trials = search(IterativeSampler(samples_per_step=3), 10, lambda index, *_: program(index, scores[index]))
    assert parent_indices(trials) == [INITIAL] * 3 + [1] * 6 + [6]


def test_iterative_shows_the_latest_errors_for_one_step():
    sampler = IterativeSampler(samples_per_step=3, max_errors=2)
    trials = search(sampler, 9, lambda index, *_: None if index < 3 else program(index, 1.0))
    assert [list(trial.proposal.errors) for trial in trials[::3]] == [[], ["error 2", "error 1"], []]


def test_sequential_draws_from_the_valid_programs_of_the_generation_before():
    def child(index, proposal, rng):
        return program(index, None if index % 2 or 20 <= index < 30 else rng.random())

    trials = search(SequentialSampler(), 40, child)
    generations = [shown(trials[start : start + 10]) for start in range(0, 40, 10)]
    assert generations == [{INITIAL}, {0, 2, 4, 6, 8}, {10, 12, 14, 16, 18}, {10, 12, 14, 16, 18}]
    assert {len(trial.proposal.parents) for trial in trials[10:]} == {3}


def test_sequential_restarts():
    trials = search(SequentialSampler(generation_size=1, restart_every=3), 7, rising)
    assert parent_indices(trials) == [INITIAL, 0, 1, INITIAL, 3, 4, INITIAL]


def test_sequential_can_ignore_scores():
    one, other = (search(SequentialSampler(best_last=False), 40, child) for child in (rising, noise))
    assert parent_indices(one) == parent_indices(other)


@pytest.mark.parametrize("cls", [SequentialSampler, IslandsSampler])
def test_parents_go_from_worse_to_better(cls):
    for trial in search(cls(num_parents=3), 100, noise)[50:]:
        fitnesses = [parent.fitness for parent in trial.proposal.parents]
        assert fitnesses == sorted(set(fitnesses))
    assert len(fitnesses) == 3


def test_islands_count_equal_scores_as_one_cluster_and_favour_short_programs():
    def child(index, proposal, rng):
        return program(index, 1.0, "x" if index == 0 else "y" * 100)

    trials = search(IslandsSampler(num_islands=1, width=1), 300, child)[2:]
    assert {tuple(parent.score for parent in trial.proposal.parents) for trial in trials} == {(0, 1)}
    assert 0.65 < parent_indices(trials).count(0) / len(trials) < 0.8


def test_islands_are_blind_to_the_scale_of_scores():
    def scaled(index, proposal, rng):
        return program(index, noise(index, proposal, rng).score * 1e-9)

    one, other = (search(IslandsSampler(), 100, child) for child in (noise, scaled))
    assert parent_indices(one) == parent_indices(other)


@pytest.mark.parametrize(
    ("make", "share"),
    [
        (lambda: IslandsSampler(temperature=0.01, reset_every=None), 1 / 4),
        (lambda: IslandsSampler(temperature=0.01, reset_every=10), 1),
        (lambda: MapElitesSampler(exploration=0, migrate_every=None), 1 / 3),
        (lambda: MapElitesSampler(exploration=0, migrate_every=10), 1),
    ],
)
def test_a_discovery_leaves_its_island_only_by_reset_or_migration(make, share):
    trials = search(make(), 500, lambda index, _, rng: program(index, 9.0 if index == 0 else rng.random()))
    assert parent_indices(trials[200:]).count(0) / 300 == pytest.approx(share, abs=0.06)


def test_map_elites_keeps_the_best_of_each_cell_of_a_metric():
    def child(index, proposal, rng):
        return program(index, index if index < 12 else -1.0, size=[0, 50, 1000][index % 3])

    sampler = MapElitesSampler(features=["size"], bins=2, num_islands=1, exploration=0.5)
    trials = search(sampler, 100, child, initial=program(INITIAL, -1.0, size=0))[30:]
    assert set(parent_indices(trials)) == {10, 11}
    assert all(shown([trial]) == {10, 11} for trial in trials)


@pytest.mark.parametrize(("feature", "code"), [("length", "x = -1\n" * 9), ("novelty", "y(2,3)\n")])
def test_map_elites_keeps_a_weak_program_that_is_different(feature, code):
    def child(index, proposal, rng):
        return program(index, -5.0, code) if index == 0 else program(index, 1.0, "x = -1\n")

    assert shown(search(MapElitesSampler(features=feature, num_islands=1), 40, child)[20:]) == {0, 1}


def test_map_elites_names_a_feature_that_does_not_exist():
    with pytest.raises(BenchError, match="Did you mean `sum_radii`"):
        MapElitesSampler(features=["sum_radi"]).start(program(INITIAL, 1.0, sum_radii=2))


def test_map_elites_gives_programs_without_the_metric_a_bin():
    sampler = MapElitesSampler(features=["size"], num_islands=1)
    assert shown(search(sampler, 30, rising, initial=program(INITIAL, 0.0, size=1))[-1:]) == {INITIAL, 21}
