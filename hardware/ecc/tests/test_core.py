"""The RTL and the driver, through firmware on the simulated CPU."""

import numpy as np
import pytest
from power import curve
from power.curve import GENERATOR, N, Outcome
from power.device import PHASES, Command, Mode, to_result, to_words
from power.simulator import Trng

START, STATUS, OUTCOME, RANDOM, SCALAR, X, Y = (0x1000_0000 + at for at in (0, 4, 8, 12, 0x20, 0x40, 0x60))
KEY = N // 7
TAPS = 0x80200003


@pytest.fixture(scope="module")
def public_key():
    return curve.expected([(KEY, GENERATOR)])[0]


def multiply(mode, scalar=KEY, point=GENERATOR):
    return [Command.MULTIPLY, mode, False, *to_words(scalar, *point)]


def write(address, number, words=1):
    return [w for i in range(words) for w in (Command.WRITE, address + 4 * i, number >> 32 * i & 0xFFFFFFFF)]


def read(address, words=1):
    return [w for i in range(words) for w in (Command.READ, address + 4 * i)]


def start(mode):
    return write(SCALAR, KEY, 8) + write(X, GENERATOR.x, 8) + write(Y, GENERATOR.y, 8) + write(START, mode)


def number(words):
    return sum(word << 32 * i for i, word in enumerate(words))


@pytest.mark.parametrize("mode", Mode)
def test_results_and_refusals_equal_the_p256_crates(device, mode):
    cases = curve.edge_cases() + curve.random_cases(6, seed=mode)
    expected = curve.expected(cases)
    assert (expected.count(Outcome.BAD_SCALAR), expected.count(Outcome.BAD_POINT)) == (5, 8)
    for i, ((scalar, point), answer) in enumerate(zip(cases, expected)):
        assert device.multiply(mode, i % 2, scalar, Trng(i), point).result == answer, hex(scalar)


def test_one_call_leaves_nothing_for_the_next(device, public_key):
    calls = [multiply(Mode.LADDER), multiply(Mode.PLAIN, point=(1, 1)), multiply(Mode.ALWAYS), multiply(3)]
    calls += [multiply(Mode.LADDER, 0), multiply(Mode.PLAIN), multiply(Mode.LADDER)]
    replies = np.reshape(device.run(np.concatenate(calls), Trng()).output, (len(calls), -1))
    results = [to_result(reply) for reply in replies]
    assert results[1] == Outcome.BAD_POINT and results[3:5] == [Outcome.BAD_MODE, Outcome.BAD_SCALAR]
    assert [results[i] for i in (0, 2, 5, 6)] == [public_key] * 4
    assert not replies[[1, 3, 4], 1:].any()


@pytest.mark.parametrize("words", [[Command.PUBLIC_KEY, *to_words(KEY)], start(3) + read(OUTCOME)])
def test_the_ladder_is_the_default(device, words):
    phases = {PHASES[phase] for phase in set(device.run(words, Trng()).phases)}
    assert "LADDER_ADDITION" in phases and "ADDITION" not in phases


def test_the_drivers_generator_is_the_curves(device, public_key):
    assert to_result(device.run([Command.PUBLIC_KEY, *to_words(KEY)], Trng()).output) == public_key


def test_the_ladder_takes_the_same_steps_for_every_scalar(device):
    first, *others = (device.multiply(Mode.LADDER, False, k, Trng(k % 97)) for k in (1, 2**128, KEY, N - 1))
    for other in others:
        assert np.array_equal(first.phases, other.phases) and first.call_cycles == other.call_cycles


def test_the_ladder_computes_on_other_values_each_time(device):
    def likeness(mode):
        first, second = (device.multiply(mode, False, KEY, Trng(seed)) for seed in (1, 2))
        return np.std(first.activity[first.loop].astype(int) - second.activity[second.loop])

    assert likeness(Mode.LADDER) > 3 * likeness(Mode.ALWAYS)


@pytest.mark.parametrize("mode", Mode)
def test_noise_adds_no_cycles(device, mode):
    assert len({device.multiply(mode, seed > 0, KEY, Trng(seed)).call_cycles for seed in range(4)}) == 1


@pytest.mark.parametrize("cycles_per_bit", [0, 100])
def test_the_ladder_works_with_a_slow_source_or_none(device, public_key, cycles_per_bit):
    trng = Trng(cycles_per_bit=cycles_per_bit)
    assert device.multiply(Mode.LADDER, False, KEY, trng).result == public_key
    assert device.run([Command.HAS_TRUE_RANDOM], trng).output == [cycles_per_bit > 0]


@pytest.mark.parametrize("trng", [Trng(stuck_at=0), Trng(stuck_at=1), Trng(cycles_per_bit=10**6)])
def test_the_ladder_refuses_a_stuck_or_silent_source(device, public_key, trng):
    run = device.run(multiply(Mode.LADDER) + multiply(Mode.PLAIN), trng)
    assert run.output[:17] == [Outcome.NO_RANDOMNESS] + [0] * 16
    assert to_result(run.output[17:]) == public_key


@pytest.mark.parametrize("call", [*map(multiply, Mode), multiply(Mode.LADDER, N), multiply(Mode.LADDER, KEY, (1, 1))])
def test_no_secret_stays_in_the_core(device, call):
    assert device.run(call, Trng()).bits_left == 0


def test_the_scalar_cannot_be_read(device):
    run = device.run(write(SCALAR, KEY, 8) + read(SCALAR, 8), Trng())
    assert run.output == [0] * 8 and run.bits_left == KEY.bit_count()


def test_a_busy_core_shows_nothing_and_takes_nothing(device, public_key):
    meddling = read(X, 16) + write(SCALAR, 5, 8) + write(X, 5, 16) + write(START, Mode.ALWAYS) + multiply(Mode.PLAIN)
    output = device.run(start(Mode.PLAIN) + meddling + read(OUTCOME) + read(X, 16), Trng()).output
    assert output[:34] == [0] * 16 + [Outcome.BUSY] + [0] * 16 + [Outcome.OK]
    assert (number(output[34:42]), number(output[42:])) == public_key


def lfsr_step(state):
    return state >> 1 ^ (TAPS if state & 1 else 0)


def test_the_lfsr_has_the_longest_period(device):
    first, second = device.run(read(RANDOM) * 2, Trng(cycles_per_bit=0)).output
    assert second in [first := lfsr_step(first) for _ in range(200)]

    # A step multiplies by x, in a field where bit 31 stands for 1.
    def times(a, b):
        product = 0
        for bit in reversed(range(32)):
            product, a = product ^ a * (b >> bit & 1), lfsr_step(a)
        return product

    def after(steps):
        state = one
        for bit in f"{steps:b}":
            state = times(state, state)
            state = lfsr_step(state) if bit == "1" else state
        return state

    one, period = 1 << 31, 2**32 - 1
    assert after(period) == one
    assert all(after(period // factor) != one for factor in (3, 5, 17, 257, 65537))


def test_the_true_source_and_the_firmware_both_stir_the_lfsr(device):
    stirs = [(0, Trng(cycles_per_bit=0)), (1, Trng(cycles_per_bit=0)), (0, Trng(1)), (0, Trng(2))]
    assert len({device.run([Command.STIR, word, *read(RANDOM)], trng).output[0] for word, trng in stirs}) == 4


def test_the_last_bit_does_not_show_when_the_ladder_hands_over_its_result(device):
    def handover(scalar):
        runs = [device.multiply(Mode.LADDER, False, scalar, Trng(seed)) for seed in range(8)]
        return np.mean([run.activity[run.loop.stop :][:40] for run in runs], axis=0)

    # A register that is loaded with the value it already has saves 128 toggles.
    assert np.abs(handover(KEY) - handover(KEY ^ 1)).max() < 40
