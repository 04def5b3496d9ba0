"""Writes an assessment as a web page with plots."""

from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from . import analysis, summary
from .assessment import BROKEN_BITS, LADDER, NOISY, Assessment
from .device import Device, Mode
from .summary import Table

PLOTTED_CYCLES = 5000
STYLE = """body{font:16px/1.5 system-ui,sans-serif;max-width:62em;margin:2em auto;padding:0 1em}img{max-width:100%}
table{border-collapse:collapse}td,th{padding:.2em .8em;text-align:right;border-bottom:1px solid #ddd}
td:first-child,th:first-child{text-align:left}"""


def _figure(height: float) -> Figure:
    return Figure(figsize=(11, height), layout="constrained")


def _traces(assessment: Assessment) -> Figure:
    figure = _figure(8)
    rows = figure.subplots(len(assessment.findings), 2, sharex="col", sharey="col", width_ratios=(1, 2), squeeze=False)
    for (raw, smooth), (setup, found) in zip(rows, assessment.findings.items(), strict=True):
        run, trace = found.example
        loop = trace[run.loop]
        raw.plot(loop[:400], linewidth=0.6)
        raw.set_title(f"{setup.name}: as measured", loc="left")
        smooth.plot(analysis.smoothed(loop, assessment.templates)[:PLOTTED_CYCLES])
        adding = run.during("LADDER_ADDITION" if setup.mode == Mode.LADDER else "ADDITION")[run.loop][:PLOTTED_CYCLES]
        across = smooth.get_xaxis_transform()
        smooth.fill_between(np.arange(len(adding)), 0, adding, transform=across, color="C1", alpha=0.2, linewidth=0)
        smooth.set_title("smoothed, with additions shaded", loc="left")
    figure.supxlabel("cycle of the loop")
    figure.supylabel("toggles per cycle")
    return figure


def _averaging(assessment: Assessment) -> Figure:
    figure = _figure(4)
    axes = figure.subplots()
    noisy, ladder = (assessment.findings[setup].recoveries for setup in (NOISY, LADDER))
    for label, recoveries, scores in (
        ("noise firmware, threshold", noisy, [each.threshold for each in noisy]),
        ("noise firmware, cycle-aligned", noisy, [each.aligned for each in noisy]),
        ("ladder, threshold", ladder, [each.threshold for each in ladder]),
        ("ladder, cycle-aligned", ladder, [each.aligned for each in ladder]),
    ):
        counts = [each.traces for each in recoveries]
        (line,) = axes.plot(counts, [each.mean for each in scores], "o-", label=label)
        axes.plot(counts, [each.chance for each in scores], ":", color=line.get_color())
    axes.axhline(BROKEN_BITS, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="averaged traces", ylabel="bits of 256 (dotted: chance)")
    axes.legend(loc="center left")
    return figure


def _t_tests(assessment: Assessment) -> Figure:
    figure = _figure(8)
    rows = figure.subplots(len(assessment.t_tests), squeeze=False)
    for (axes,), (setup, test) in zip(rows, assessment.t_tests.items(), strict=True):
        axes.plot(test.t, linewidth=0.4)
        axes.axhline(analysis.T_LIMIT, color="C3", linewidth=1)
        axes.set_title(f"{setup.name}: {test.traces} traces", loc="left")
    figure.supxlabel("cycle")
    figure.supylabel("the smaller |t| of the two halves")
    return figure


def _instructions(device: Device) -> Figure:
    figure = _figure(6)
    example, bars = figure.subplots(2)
    loudest = device.instructions[-1]
    example.plot(analysis.moving_average(loudest.trace.astype(np.float64), 30), linewidth=0.8)
    example.set(title=f"1,000 nop, 1,000 {loudest.name}, 1,000 nop", xlabel="cycle")
    chosen = {each.name for each in device.noise_functions}
    names = [each.name for each in device.instructions]
    bars.bar(names, [each.activity for each in device.instructions], color=[f"C{int(n in chosen)}" for n in names])
    bars.tick_params("x", rotation=90)
    bars.set(title="Each instruction; the noise functions in orange", xmargin=0.01)
    figure.supylabel("toggles per cycle")
    return figure


def instruction_table(device: Device) -> Table:
    chosen = {each.name for each in device.noise_functions}
    rows = [["instruction", "cycles", "toggles/cycle", "above nop", "noise function"]]
    for each in device.instructions:
        figures = f"{each.cycles:.1f}", f"{each.activity:.1f}", f"{each.above_nop:+.1f}"
        rows.append([each.name, *figures, "yes" if each.name in chosen else ""])
    return Table("Instructions", rows)


def _html(table: Table) -> str:
    tags = ["th"] + ["td"] * (len(table.rows) - 1)
    rows = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, table.rows))
    return f"<h2>{escape(table.title)}</h2><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def write(folder: Path, device: Device, assessment: Assessment) -> Path:
    def image(name: str, figure: Figure) -> str:
        figure.savefig(folder / f"{name}.png", dpi=100)
        return f'<p><img src="{name}.png" alt="Plot of {name}"></p>'

    costs, single, averaged, t_tests = map(_html, summary.tables(assessment))
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>P-256 leakage</title><style>{STYLE}</style>',
        f"<h1>Leakage of the P-256 core</h1><p>{escape(summary.preamble(assessment))}</p>",
        "<p>hardware/ecc/README.md describes each analysis, and what the model leaves out.</p>",
        *(costs, single, image("traces", _traces(assessment))),
        *(averaged, image("averaging", _averaging(assessment))),
        *(t_tests, image("t-tests", _t_tests(assessment))),
        *(_html(instruction_table(device)), image("instructions", _instructions(device))),
    ]
    page = folder / "report.html"
    page.write_text("\n".join(parts), encoding="utf-8")
    return page
