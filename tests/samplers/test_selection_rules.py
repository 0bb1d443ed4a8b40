"""Each published strategy's choices, in cases that are small enough to work out by hand."""

import math
import random
from collections import Counter

import pytest

from autoresearch_bench import BenchError, Proposal, Question, Reply, Sampler, Trial
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.samplers import (
    AbMctsSampler,
    AideSampler,
    EohSampler,
    EpsilonGreedySampler,
    HalvingSampler,
    PuctSampler,
    RandomSampler,
    ReEvoSampler,
    SequentialSampler,
)
from tests.support.simulated_search import parent_indices, program, scored, search


def shares(items):
    return {item: count / len(items) for item, count in Counter(items).items()}


def test_epsilon_greedy_without_epsilon_builds_each_step_on_the_best():
    trials = search(EpsilonGreedySampler(epsilon=0, samples_per_step=2), 8, scored([1, 3, 2, 3, None, 4]))
    assert parent_indices(trials) == [INITIAL, INITIAL, 1, 1, 1, 1, 5, 5]


def test_epsilon_greedy_draws_a_fifth_of_its_parents_from_all_valid_programs():
    trials = search(EpsilonGreedySampler(samples_per_step=1), 3000, scored([1, 9, None, -5]))
    # Four are valid, so each has 0.2 / 4, and the best has the other 0.8 too.
    expected = {INITIAL: 0.05, 0: 0.05, 1: 0.85, 3: 0.05}
    assert shares(parent_indices(trials[4:])) == pytest.approx(expected, abs=0.015)


def puct(**arguments):
    return PuctSampler(**{"parents_per_step": 1, "samples_per_parent": 1} | arguments)


def test_puct_weighs_what_children_reached_against_visits():
    # Program: value + spread * prior * sqrt(1 + trials) / (1 + visits).
    # Trial 1: the spread is 0, so the root and 0 both have 4. 0 is less visited.
    # Trial 2: root 4 + 2(1/6)√3/3 = 4.19;  0: 2 + 2(3/6)√3/2 = 2.87;  1: 2 + 2(2/6)√3 = 3.15.
    # Trial 3: root 4 + 2(1/10)2/4 = 4.1;  0: 2.8;  1: 2 + 2(2/10)2 = 2.8;  2: 3 + 2(3/10)2 = 4.2.
    # Trial 4, after a failure: root 4 + 2(1/10)√5/5 = 4.09;  2: 3 + 2(3/10)√5/2 = 3.67.
    assert parent_indices(search(puct(), 5, scored([4, 2, 3]))) == [INITIAL, 0, INITIAL, 2, INITIAL]
    # Without the bonus, the root's 4 beats the 3 of program 2.
    assert parent_indices(search(puct(exploration=0), 4, scored([4, 2, 3]))) == [INITIAL, 0, INITIAL, INITIAL]


def test_puct_counts_a_visit_for_every_ancestor():
    # All scores are equal, so prior / (1 + visits) decides, and older programs have the higher prior.
    # Trial 1: root 2/2 and 0: 1/1, a tie that the older wins.  Trial 2: root 3/3, 0: 2/1, 1: 1/1.
    # Trial 3: root 4/4, 0: 3/2, 1: 2/1, 2: 1/1.
    # Trial 4: root 5/5, 0: 4/2, 1: 3/2, 2: 2/1, 3: 1/1.  Trial 5: root 6/6, 0: 5/3, 1: 4/2, 2: 3/1.
    # Trial 6: root 7/7, 0: 6/4, 1: 5/2, 2: 4/2, 3: 3/1, 4: 2/1.
    # Trial 7: root 8/8, 0: 7/4, 1: 6/3 (6/2, which would win, without the visit to 3), 2: 5/2, 4: 3/1.
    trials = search(puct(), 8, scored([0] * 8))
    assert parent_indices(trials) == [INITIAL, INITIAL, 0, 1, 0, 2, 3, 4]


def test_puct_picks_no_two_parents_of_one_lineage_and_keeps_two_children_of_each():
    sampler = puct(parents_per_step=3, samples_per_parent=3, exploration=0)
    trials = search(sampler, 15, scored([1, 2, 3, 9, 8, 7, 1, 1, 1]))
    # Step 2: the root is everyone's ancestor, and program 0 was not kept.
    # Step 3: 3 (9) blocks its parent 2, and 4 (8) follows. 5 (7) was not kept.
    assert parent_indices(trials)[::3] == [INITIAL, 2, 1, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "code"), [({"buffer_size": 1}, "x = {}"), ({}, "x = 1")], ids=["full", "duplicate"]
)
def test_puct_keeps_neither_a_duplicate_nor_more_than_its_buffer_holds(arguments, code):
    def child(index, *_):
        return program(index, 1.0, code.format(index))

    assert set(parent_indices(search(puct(**arguments), 30, child))) == {INITIAL, 0}


class PosteriorMeans(random.Random):
    """Every draw is its mean. It notes what each was drawn from."""

    def __init__(self):
        super().__init__(0)
        self.shapes, self.normals = [], []

    def gammavariate(self, shape, scale):
        self.shapes.append(shape)
        return scale

    def gauss(self, mean, deviation):
        self.normals += [mean, deviation]
        return mean


def tree(*children, **arguments):
    """Each child is the index of its parent, its score and, optionally, its model."""
    sampler, programs = AbMctsSampler(**arguments), {INITIAL: program(INITIAL, None)}
    sampler.start(programs[INITIAL])
    for index, (parent, score, *model) in enumerate(children):
        programs[index] = made = program(index, score)
        outcome, error = ("crashed", "It broke.") if score is None else ("scored", None)
        sampler.tell(Trial(index, Proposal([programs[parent]]), Reply(""), outcome, made, error, *model))
    return sampler


def test_ab_mcts_draws_from_the_posterior_of_its_source():
    rng = PosteriorMeans()
    tree((INITIAL, 5.0), (INITIAL, None)).ask(rng)
    # GEN has the rewards 1 and 0: k = v = 3, m = 1/3, and v·t = 0.1 + 0.5 + 2(0.5²)/3. CONT has the prior.
    assert rng.shapes == [3 / 2, 1 / 2]
    assert rng.normals == pytest.approx([1 / 3, math.sqrt((0.6 + 1 / 6) / 2 / 3), 0, math.sqrt(0.1 / 2)])


def test_ab_mcts_goes_down_while_going_deeper_has_paid_more():
    rng = PosteriorMeans()
    # The rewards are (1/4)³, (2/4)³, (3/4)³ and 1, or 1, 8, 27 and 64 sixty-fourths.
    proposal = tree((INITIAL, 10), (INITIAL, 20), (0, 30), (2, 40)).ask(rng)

    at_root = [(1 + 8) / 3, (27 + 64) / 3, (1 + 27 + 64) / 4, 8 / 2]  # GEN, CONT, and the children 0 and 1.
    at_0 = [27 / 2, 64 / 2, (27 + 64) / 3]
    at_2 = [64 / 2, 0]
    assert [64 * mean for mean in rng.normals[::2]] == pytest.approx([*at_root, *at_0, *at_2])
    assert proposal.parents[-1].index == 2


def test_ab_mcts_shows_the_error_of_a_failed_parent_and_takes_the_model_that_has_paid():
    sampler = tree((INITIAL, None, "default"), (0, 1.0, "cheap"), models=("default", "cheap"))
    proposal = sampler.ask(PosteriorMeans())
    assert (proposal.parents[-1].index, proposal.errors, proposal.model) == (0, ["It broke."], "cheap")


def test_eoh_keeps_the_best_of_distinct_scores_and_draws_them_by_rank():
    trials = search(EohSampler(population_size=3, operators=("m1",)), 3000, scored([5, 7, 5, None, 6, 1]))
    assert parent_indices(trials[:6]) == [None] * 6
    # The weights are 1/4, 1/5 and 1/6, or 15, 12 and 10 sixtieths.
    expected = {1: 15 / 37, 4: 12 / 37, 0: 10 / 37}
    assert shares(parent_indices(trials[6:])) == pytest.approx(expected, abs=0.02)


def test_eoh_draws_four_operators_equally_and_shows_no_scores():
    proposals = [trial.proposal for trial in search(EohSampler(), 1010, scored([]))[10:]]
    drawn = shares([(proposal.instructions, len(proposal.parents)) for proposal in proposals])
    assert sorted(parents for _, parents in drawn) == [1, 1, 2, 2]
    assert list(drawn.values()) == pytest.approx([0.25] * 4, abs=0.04)
    assert not any(proposal.show_scores for proposal in proposals)


@pytest.mark.parametrize(
    "reply",
    [
        "```c\n// NAME: Sort first.\nint main() {}\n```",
        "**NAME**: Sort first.\n```\nx = 1\n```",
        "Sort first.\n\n```python\nx = 1\n```",
        "```diff\n-# NAME: Guess.\n+# NAME: Sort first.\n```",
        "```diff\n+# NAME: Sort first.\n # NAME: Guess.\n```",
    ],
)
@pytest.mark.parametrize(
    ("name", "make"),
    [("Idea", lambda: EohSampler(population_size=1)), ("Plan", lambda: AideSampler(num_drafts=0))],
)
def test_a_later_prompt_has_the_idea_or_plan_that_a_reply_stated(name, make, reply):
    def child(index, *_):
        return program(index, index + 1.0, f"# {name}: Guess.\n")

    trials = search(make(), 4, child, answer=lambda index: reply.replace("NAME", name) if index == 2 else "")
    assert ": Sort first.\n" in trials[3].proposal.instructions


def test_reevo_asks_11_questions_in_every_26_calls():
    trials = search(ReEvoSampler(), 82, lambda index, _, rng: program(index, rng.random()))
    generation = "q" * 10 + "p" * 10 + "q" + "p" * 5
    assert "".join(trial.proposal.kind[0] for trial in trials) == "p" * 30 + generation * 2


def test_reevo_passes_reflections_on_and_replaces_all_but_the_elite():
    sampler = ReEvoSampler(first_population=2, population_size=1, mutation_rate=1, reflection_model="cheap")
    scores = {0: 1, 1: 2, 3: 0.5}
    trials = search(sampler, 10, lambda index, *_: program(index, scores.get(index)), answer="<{}>".format)
    short, cross, long, mutate, _, next_cross, next_long, _ = (trial.proposal for trial in trials[2:])

    assert isinstance(short, Question) and short.model == "cheap"
    assert short.prompt.index("worse") < short.prompt.index("x = 0") < short.prompt.index("better")
    assert [parent.index for parent in cross.parents] == [0, 1]
    assert "<2>" in cross.instructions and "<2>" in long.prompt
    assert [parent.index for parent in mutate.parents] == [1] and "<4>" in mutate.instructions
    # The worse child has replaced program 0.
    assert [parent.index for parent in next_cross.parents] == [3, 1]
    assert "<4>" in next_long.prompt and "<6>" in next_long.prompt and "<2>" not in next_long.prompt


def test_reevo_pays_for_no_reflection_while_all_scores_are_equal():
    trials = search(ReEvoSampler(first_population=2, population_size=2), 8, scored([0, 0, 0, None, 0, 1]))
    assert [trial.proposal.kind for trial in trials] == ["proposal"] * 6 + ["question"] * 2


def test_aide_drafts_and_then_gives_a_failure_four_repairs_before_it_improves_the_best():
    trials = search(AideSampler(num_drafts=3, debug_probability=1), 9, scored([1, None, 2, *[None] * 4, 3]))
    assert parent_indices(trials) == [None, None, None, 1, 3, 4, 5, 2, 7]
    repair, improve = trials[3].proposal.instructions, trials[7].proposal.instructions
    assert "error 1" in repair and "Score" not in repair
    assert "Score 1:" in improve and "Score 2:" in improve


def test_aide_goes_on_drafting_until_a_program_is_valid():
    sampler = AideSampler(num_drafts=1, debug_probability=0)
    trials = search(sampler, 4, scored([None, None, -1]), initial=program(INITIAL, None))
    assert parent_indices(trials) == [None, None, None, 2]


def test_aide_debugs_half_of_the_time():
    parents = parent_indices(search(AideSampler(), 1000, scored([])))
    assert shares(parents)[INITIAL] == pytest.approx(0.5, abs=0.04)


class Chain(Sampler):
    """Always builds on its latest program, so the parents show which search a trial belongs to."""

    def __init__(self, length: int = 99):
        self.length = length

    def search(self, initial, rng):
        latest = initial
        for _ in range(self.length):
            latest = (yield Proposal([latest])).program


def chains(length=99, **arguments):
    return HalvingSampler(inner={"_target_": f"{__name__}.Chain", "length": length}, **arguments)


def test_halving_keeps_the_searches_with_the_best_score_so_far():
    # After two trials each, the bests are 5, 2 and 4. After one more, the two that are left have 5 and 6.
    scores = [5, 1, 3, 0, 2, 4, 1, 6]
    trials = search(chains(num_searches=3, drop_at=(2, 3), keep=(2, 1)), 10, scored(scores))
    assert parent_indices(trials) == [INITIAL] * 3 + [0, 1, 2] + [3, 5] + [7, 8]


def test_halving_finishes_when_its_searches_have():
    assert len(search(chains(3, num_searches=3, drop_at=(2,), keep=(2,)), 50, scored([]))) == 3 * 2 + 2 * 1
    assert len(search(chains(1, num_searches=3), 50, scored([]))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keep": (1,)}, "one number for each in `sampler.drop_at`"),
        ({"drop_at": (5, 5)}, "`sampler.drop_at` should rise"),
        ({"num_searches": 1}, "`sampler.keep` should fall from `sampler.num_searches`"),
        ({"length": "long"}, "`sampler.inner.length`"),
    ],
)
def test_halving_names_a_bad_setting(arguments, message):
    with pytest.raises(BenchError, match=message):
        chains(**arguments)


def test_the_papers_independent_samples_see_no_program():
    trials = search(RandomSampler(from_task=True, width=1), 3, scored([1]))
    assert [trial.proposal for trial in trials] == [Proposal(parents=[])] * 3


def test_the_papers_sequential_sampler_draws_three_of_twenty_whatever_their_scores():
    def shown(score):
        sampler = SequentialSampler(generation_size=20, restart_every=2, best_last=False, from_task=True)
        trials = search(sampler, 60, lambda index, *_: program(index, score(index)))
        assert not any(trial.proposal.parents for trial in trials)
        return [[one.index for one in trial.proposal.inspirations] for trial in trials]

    drawn = shown(lambda index: index)
    assert drawn == shown(lambda index: -index)
    assert drawn[:20] == drawn[40:] == [[]] * 20
    assert all(len(set(three)) == 3 and max(three) < 20 for three in drawn[20:40])
