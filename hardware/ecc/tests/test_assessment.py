"""A short assessment of the simulated device."""

import json
import re
import subprocess
import sys
from dataclasses import asdict

import pytest
from power import report, summary
from power.assessment import ALWAYS, LADDER, NOISY, PLAIN, UNSEEDED_LADDER, Bench, Settings, assess


@pytest.fixture(scope="module")
def assessment(device):
    return assess(device, Settings(keys=8, max_averaged=2, max_t_traces=64), [], print)


def near_chance(score):
    # Over four standard errors, so that another compiler's timing cannot fail this by luck.
    return score.mean < score.chance + 2.5 * (score.chance_limit - score.chance)


def test_one_trace_gives_the_unprotected_key(assessment):
    assert assessment.wrong == 0 < assessment.products
    assert min(assessment.findings[PLAIN].recoveries[0].threshold.per_key) >= 240


@pytest.mark.parametrize("setup", [NOISY, ALWAYS, LADDER], ids=lambda setup: setup.name)
def test_each_countermeasure_stops_the_threshold_analysis(assessment, setup):
    assert near_chance(assessment.findings[setup].recoveries[0].threshold)


def test_only_the_ladder_stops_the_stronger_analyses(assessment):
    assert all(assessment.findings[setup].recoveries[0].aligned.mean >= 240 for setup in (PLAIN, NOISY, ALWAYS))
    assert near_chance(assessment.findings[LADDER].recoveries[-1].aligned)
    leaking = {setup for setup, test in assessment.t_tests.items() if test.leaking_cycles}
    assert leaking == {PLAIN, NOISY, ALWAYS, UNSEEDED_LADDER}


def test_noise_costs_less_than_adding_always(assessment):
    assert 0 < assessment.energy_overhead(NOISY) < assessment.energy_overhead(ALWAYS)


def test_measurement_noise_hides_the_key_and_averaging_brings_it_back(device):
    recoveries = Bench(device, Settings(noise=80, keys=1)).recover(PLAIN, 64).recoveries
    assert recoveries[0].threshold.mean < 200 and recoveries[-1].threshold.mean >= 240


def test_the_noise_functions_span_the_table(device):
    table = {each.name: each for each in device.instructions}
    assert len(table) == 46 and abs(table["nop"].above_nop) < 1 and round(table["add"].cycles) == 3
    levels = [each.activity for each in device.noise_functions]
    assert len(levels) == 8 and min(levels[4:]) > 1.5 * max(levels[:4])


def test_the_report_has_its_plots_and_the_targets_are_json(device, assessment, tmp_path):
    images = re.findall(r'src="([^"]+)"', report.write(tmp_path, device, assessment).read_text())
    assert len(images) == 4 and all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in images)
    targets = json.loads(json.dumps([asdict(target) for target in summary.targets(assessment)]))
    assert all(list(target) == ["figure", "value", "target", "holds"] for target in targets)


def test_a_setting_out_of_range_is_refused():
    done = subprocess.run(
        [sys.executable, "-m", "power", "--noise", "nan"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and "give 0 to 10000" in done.stderr
