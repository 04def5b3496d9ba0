"""The analyses, on made-up traces whose leak is known."""

import random

import numpy as np
import pytest
from power import analysis
from power.analysis import Moments, Templates

KEYS = [random.Random(seed).getrandbits(256 - seed) for seed in range(12)]
TEMPLATES = Templates(100 + 9 * np.sin(np.arange(100)), 130 + 9 * np.cos(np.arange(120)))


def double_and_add(key):
    steps = {"0": [TEMPLATES.doubling], "1": [TEMPLATES.doubling, TEMPLATES.addition]}
    return np.concatenate([part for bit in f"{key:b}"[1:] for part in steps[bit]])


@pytest.mark.parametrize("guesses", [analysis.threshold_guesses, analysis.template_guesses])
def test_a_clean_trace_gives_every_bit(guesses):
    assert analysis.score([guesses(double_and_add(key), TEMPLATES) for key in KEYS], KEYS).mean == 256


def test_pure_noise_scores_as_shuffled_keys_do():
    noise = np.random.default_rng(0).normal(size=(len(KEYS), 41_000))
    score = analysis.score([analysis.threshold_guesses(trace, TEMPLATES) for trace in noise], KEYS)
    assert 136 < score.chance < score.chance_limit < 150
    assert abs(score.mean - score.chance) < 5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "leak", [lambda bits: bits, lambda bits: bits ^ np.roll(bits, 1), lambda bits: np.roll(bits, -1)]
)
def test_one_leaking_cycle_in_a_step_is_found(sign, leak):
    steps = np.random.default_rng(0).normal(size=(256, 50))
    steps[:, 17] += sign * 20 * leak(analysis.bits_of(KEYS[0]))
    assert analysis.score([analysis.step_guesses(steps.ravel(), 50)], KEYS[:1]).mean >= 255


def test_welchs_t_matches_a_sum_by_hand():
    first, second = Moments(), Moments()
    for a, b in ((1, 2), (2, 4), (3, 9)):
        first.add(np.full(a + 1, float(a)))
        second.add(np.full(5, float(b)))
    assert analysis.welch_t(first, second) == pytest.approx([(2 - 5) / (1 / 3 + 13 / 3) ** 0.5] * 2)


def test_both_halves_must_agree():
    assert analysis.confirmed_t(np.array([9.0, 9, -9, 1]), np.array([5.0, -9, -6])).tolist() == [5, 0, 6]
