"""Spaces, proposals, early stopping and held-out clicks, with no Ray."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from bound3d_ray.config.loading import Config, load_config
from bound3d_ray.errors import UsageError
from bound3d_ray.scene import UNLABELLED, Labels
from bound3d_ray.tuning.held_out import draw_stand_ins, labels_at_clicks
from bound3d_ray.tuning.proposals import propose
from bound3d_ray.tuning.space import Range, read_space
from bound3d_ray.tuning.trials import Score, Trial, best_trial, falls_behind


def space_of(text):
    return read_space(yaml.safe_load(text))


def ended(number, *figures, state="finished"):
    return Trial(number, {}, state=state, scores=[Score(miou, 50, pure) for miou, pure in figures])


def test_a_space_may_be_written_in_several_ways():
    expected = {
        "fill.enabled": [True, False],
        "rays.count": Range(0, 8),
        "training.learning_rate": Range(0.0001, 1.0, log=True),
        "training.steps": [None, 5],
    }
    written = """
        Training: {learning_rate: {Low: 1e-4, high: 1, log: true}, steps: [null, 5, 5.0]}
        rays.count: {low: 0.0, high: 8}
        FILL.enabled: [yes, no]
    """
    assert repr(space_of(written)) == repr(expected)  # 0 and 0.0 are equal, but not alike


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("", "names no setting"),
        ("fill.raech: [1, 2]", "did you mean 'fill.reach'"),
        ("fill.reach: {low: 0, high: 2}", "fill.reach: 0: .* greater than 0"),
        ("fill.reach: {low: 1, high: 11}", "less than or equal to 10"),
        ("fill.reach: {low: 2, high: 1}", "low must be less"),
        ("fill.reach: {min: 1, max: 2}", "write a range as"),
        ("fill.reach: 2", "write a range as"),
        ("fill.reach: []", "write a range as"),
        ("fill.likeness: {low: 0, high: 2, log: true}", "above 0"),
        ("loss.click: {low: 0, high: .inf}", "finite"),
        ("rays.count: {low: 0.5, high: 4}", "integer"),
        ("rays.sampling: [farthest, best]", "'farthest' or 'random'"),
        ("fill.enabled: {low: false, high: true}", "list the choices"),
        ("cluster.cpus: [1, 2]", "only the method's settings"),
        ("{fill.reach: [1], fill: {reach: [2]}}", "listed twice"),
    ],
)
def test_a_wrong_space_is_explained(written, message):
    with pytest.raises(UsageError, match=message):
        space_of(written)


@pytest.mark.parametrize("kind", ["labels", "training"])
def test_the_examples_give_proposals(kind):
    config = load_config(str(Path(__file__).parents[2] / f"configs/tune-{kind}.yaml"))
    assert propose(config, read_space(config.search.space), []).values.keys() == {
        *config.search.space
    }


def test_each_allowed_combination_is_proposed_once():
    space = space_of("rounds: {boundary_threshold: [0.2, 0.5, 0.8], core_threshold: [0.3, 0.6]}")
    trials = []
    while trial := propose(Config(), space, trials):
        trials.append(trial)
    assert sorted(tuple(t.values.values()) for t in trials) == [(0.2, 0.3), (0.2, 0.6), (0.5, 0.6)]
    assert {why for trial in trials for why in trial.skipped} == {
        "rounds: boundary_threshold must not exceed core_threshold"
    }


def test_proposals_close_in_on_the_highest_score_that_is_pure_enough():
    start, trials = load_config(None, ["search.min_purity=90"]), []
    while len(trials) < 40:
        trials.append(trial := propose(start, {"fill.likeness": Range(0.0, 5.0)}, trials))
        value = trial.values["fill.likeness"]
        trial.state, trial.scores = "finished", [Score(10 * value, 50, 100 - 5 * value)]
    late = [trial.values["fill.likeness"] for trial in trials[20:]]
    assert np.median(np.abs(np.array(late) - 2)) < 0.5  # blind draws would give 1.25
    assert 1.9 < best_trial(trials, 90).values["fill.likeness"] <= 2


def test_proposals_learn_from_stopped_and_failed_trials_and_keep_out_of_conflicts():
    """The best settings lie where the two thresholds meet, and low ones fail."""
    span, trials = Range(0.1, 0.9), []
    space = {"rounds.boundary_threshold": span, "rounds.core_threshold": span, "seed": [1]}
    while len(trials) < 24:
        trials.append(trial := propose(Config(), space, trials))
        boundary, core, _ = trial.values.values()
        score = 80 + 50 * (boundary - core) - 100 * abs(core - 0.6)
        if core < 0.3:
            trial.state = "failed"
        elif trial.number % 2:
            trial.state, trial.scores = "stopped", [Score(score + 30, 50, 99)]
        else:
            trial.state, trial.scores = "finished", [Score(s, 50, 99) for s in (score + 30, score)]
    assert not any(trial.skipped or trial.state == "failed" for trial in trials[16:])
    assert best_trial(trials, 0).scores[-1].miou > 77


def test_a_proposal_differs_from_the_trials_that_still_run():
    space, trials = {"fill.likeness": Range(0.0, 5.0), "rays.count": [0, 8]}, []
    while len(trials) < 13:
        trials.append(trial := propose(Config(), space, trials))
        if trial.number < 10:
            trial.state, trial.scores = "finished", [Score(trial.values["fill.likeness"], 50, 99)]
    assert len({tuple(trial.values.values()) for trial in trials}) == 13


def test_a_trial_stops_below_the_median_of_enough_others():
    others = [ended(n, (miou, 99), (90, 99)) for n, miou in enumerate((10, 30, 50), 1)]
    assert falls_behind(ended(4, (29, 99)), others, 0)
    assert not falls_behind(ended(4, (30, 99)), others, 0)
    assert falls_behind(ended(4, (60, 80)), others, 95)
    assert not falls_behind(ended(4, (1, 99)), others[:2], 0)
    assert not falls_behind(ended(0, (1, 99)), others, 0)


def test_purity_at_a_stage_is_judged_by_where_it_has_led():
    others = [ended(n, (70, 96), (66, 94)) for n in (1, 2, 3)]
    assert not falls_behind(ended(4, (60, 97.5), state="running"), others, 95)
    assert falls_behind(ended(4, (60, 97.5), state="running"), others, 94)


def test_the_best_trial_is_finished_and_pure_enough():
    trials = [ended(0, (40, 95)), ended(1, (70, 94.9)), ended(2, (99, 99), state="stopped")]
    assert [best_trial(trials, least).number for least in (0, 95, 99)] == [1, 0, 1]


def test_stand_ins_are_drawn_by_confidence_near_their_click_and_clicks_alone_are_scored():
    coord = np.arange(12.0)[:, None] * [1, 0, 0]
    label = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, UNLABELLED, 2])
    confidence = np.array([1, 0.2, 0.8, 1, 0, 1, 1, 1, 1, 1, 1, 1])
    clicks, labels = np.array([0, 5, 6, 11]), np.array([0, 0, 1, 2])
    guess = Labels(label, confidence, None, None, None, [])
    drawn = draw_stand_ins(coord, clicks, labels, guess, 2000, seed=0)
    assert [set(column) for column in drawn.T] == [{1, 2}, {3}, {7, 8, 9}, {11}]
    assert np.mean(drawn[:, 0] == 2) == pytest.approx(0.8, abs=0.03)

    def nearest(rows):
        return labels[np.abs(coord[:, :1] - rows).argmin(1)]

    rows = np.array([[1, 3, 9, 11], [2, 3, 7, 11]])
    truth, given = labels_at_clicks(clicks, labels, rows, nearest)
    assert (truth.tolist(), given.tolist()) == ([0, 0, 1, 0, 0, 1], [0, 0, 0, 0, 0, 1])
