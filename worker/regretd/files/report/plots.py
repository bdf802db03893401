"""The plots, as SVG images. Users' names stay out of them: legends are set in the page, as text."""

import base64
import heapq
import io
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from regretd.api.decisions import Decision
from regretd.files.report.logs import LogStory
from regretd.files.report.measures import label
from regretd.files.report.story import ForecastStory, MatrixStory, Name, Story
from regretd.learning import layout as at

COLOURS = ["#2563b8", "#e8892b", "#2f9e77", "#c9486b", "#7c5cc4", "#d4b526", "#45b0d1", "#8c6244"]
BLUE, ORANGE = COLOURS[:2]
GREY, INK = "#cdd3dc", "#4b5563"
WIDE_INCHES, NARROW_INCHES, HIGH_INCHES = 10.0, 4.9, 2.7
FAINT = 0.002  # a weight that is not worth a colour, where colours are short
LEADERS_KEPT = 128
DIRECTIONS_DRAWN = 3
EIGENVALUES_DRAWN = 32
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "regretd",
    "font.size": 10,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.xmargin": 0,
    "grid.color": "#eceff3",
    "lines.linewidth": 1.5,
    "xtick.color": INK,
    "ytick.color": INK,
}


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    legend: list[tuple[str, str]]  # colour and text
    image: str
    is_wide: bool


def plots_of(story: Story) -> list[Plot]:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        if isinstance(story, MatrixStory):
            (spectrum, basis), only_vectors = np.linalg.eigh(story.total), not math.isnan(story.variance)
            return [
                _weights(story),
                _regret(story, NARROW_INCHES),
                _spectrum(spectrum / ((only_vectors and story.variance) or story.trace.rounds), only_vectors),
                _directions(story, basis),
            ]
        if isinstance(story, LogStory):
            return [_weights(story)]
        blend = [_blend(story)] if isinstance(story, ForecastStory) else []
        return [_weights(story), *blend, _regret(story, WIDE_INCHES)]


def _leaders(decision: Decision, is_matrix: bool) -> list[tuple[Name, float]]:
    """For a matrix learner, they are the ranks of rho's eigenvalues."""
    if hasattr(decision, "top"):
        return [(rank if is_matrix else expert, p) for rank, (expert, p) in enumerate(decision.top)]
    p = np.linalg.eigvalsh(decision.distribution)[::-1] if is_matrix else decision.distribution
    return heapq.nlargest(LEADERS_KEPT, p.items() if isinstance(p, dict) else enumerate(p), key=lambda item: item[1])


def _weights(story: Story) -> Plot:
    points, is_matrix = story.trace.marks, isinstance(story, MatrixStory)
    weights: defaultdict[Name, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(points)))
    for block, point in enumerate(points):
        for name, weight in _leaders(point.decision, is_matrix):
            weights[name][block] = weight
    shown = sorted(weights, key=lambda name: -(weights[name].mean() + weights[name][-1] / 4))[: len(COLOURS)]
    if len(weights) > len(COLOURS):
        shown = [name for name in shown if max(weights[name].mean(), weights[name][-1]) > FAINT] or shown
    layers = [weights[name] for name in shown]
    names = [f"eigenvalue {int(name) + 1}" if is_matrix else label(name) for name in shown]
    colours = COLOURS[: len(shown)]
    if (others := 1 - np.sum(layers, axis=0)).max() > 1e-4:
        layers, names, colours = [*layers, others.clip(0)], [*names, "all others"], [*colours, GREY]
    axes = _axes(WIDE_INCHES, "round")
    rounds = story.trace.ends.tolist()
    if len(points) == 1:  # an area needs some width
        rounds, layers = [rounds[0] - 1, rounds[0]], [layer.repeat(2) for layer in layers]
    axes.stackplot(rounds, *layers, colors=colours, linewidth=0)
    axes.set_ylim(0, min(1, 1.5 * (1 - others.min())))  # among many experts, even the leaders are thin
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend = [(colour, f"{name} · {layer[-1]:.1%}") for colour, name, layer in zip(colours, names, layers, strict=True)]
    note = "How the weight was spread over rho's eigenvectors" if is_matrix else "Each expert's share"
    return _plot("Weights over time", f"{note}. The legend gives the last round's.", legend, axes)


def _regret(story: Story, width: float) -> Plot:
    axes, rounds, points = _axes(width, "round"), story.trace.ends, [mark.decision for mark in story.trace.marks]
    bounds = np.array([point.bound for point in points], dtype=np.float64)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.plot(rounds, [point.regret for point in points], color=BLUE, marker=_marker(points))
    legend = [(BLUE, "estimated regret" if story.cast.profile.kind == at.BANDIT else "regret")]
    note = "Summed loss beyond the best expert so far; below zero, the learner leads."
    if story.cast.profile.settings.half_life:
        note += " Old rounds are discounted."
    if np.isnan(bounds).all():
        return _plot("Regret", f"{note} No proven bound applies to this learner.", legend, axes)
    axes.plot(rounds, bounds, color=ORANGE, linestyle="--", marker=_marker(points))
    return _plot("Regret against its bound", note, [*legend, (ORANGE, "proven bound")], axes)


def _blend(story: Story) -> Plot:
    axes, rounds, points, stride = _axes(WIDE_INCHES, "round"), story.trace.ends, story.trace.marks, story.trace.stride
    axes.plot(rounds, np.array([point.outcome for point in points]), color=ORANGE, linewidth=2, marker=_marker(points))
    axes.plot(rounds, np.array([point.played for point in points]), color=BLUE, linewidth=1, marker=_marker(points))
    note = "Each blend was made before its outcome was known." + f" One round in {stride:,} is drawn." * (stride > 1)
    return _plot("The blend against the outcome", note, [(BLUE, "blend"), (ORANGE, "outcome")], axes)


def _spectrum(mean_losses: NDArray[np.float64], only_vectors: bool) -> Plot:
    values = (1 - mean_losses if only_vectors else mean_losses)[:EIGENVALUES_DRAWN]
    axes = _axes(NARROW_INCHES, "direction, best first")
    colours = [*COLOURS[:DIRECTIONS_DRAWN], *[GREY] * len(values)]
    axes.bar(np.arange(1, len(values) + 1), values, color=colours[: len(values)])
    what = "share that each principal direction captures" if only_vectors else "mean loss of each eigenvector"
    return _plot("Spectrum", f"The {what}, over the whole history.", [], axes)


def _directions(story: Story, basis: NDArray[Any]) -> Plot:
    decision = story.trace.marks[-1].decision
    learnt = decision.top[0][0] if hasattr(decision, "top") else np.linalg.eigh(decision.distribution)[1][:, -1]
    is_complex = np.iscomplexobj(basis) or np.iscomplexobj(learnt)
    leading = basis.T[:DIRECTIONS_DRAWN]
    overlap = np.vdot(learnt, leading[0])
    if is_complex:
        leading, learnt = np.abs(leading), np.abs(learnt)
    else:  # A direction has no sign: turn its largest entry up, and the learner's the same way.
        leading = leading * np.sign([max(direction, key=abs) for direction in leading])[:, None]
        learnt = -learnt if learnt @ leading[0] < 0 else learnt

    axes = _axes(WIDE_INCHES, "coordinate, from 0")
    legend = []
    for rank, direction in enumerate(leading):
        axes.plot(direction, color=COLOURS[rank], linewidth=1.2 if rank else 2.2)
        legend.append((COLOURS[rank], f"direction {rank + 1}"))
    axes.plot(learnt, "o", color=INK, markersize=3)
    axes.margins(x=0.01)
    legend.append((INK, f"the learner's leader at the end (overlap with direction 1: {abs(overlap) ** 2:.0%})"))
    note = "The best directions in hindsight" + (", by the modulus of each entry." if is_complex else ".")
    return _plot("Leading directions", note, legend, axes)


def _marker(points: list[Any]) -> str:
    return "." if len(points) < 30 else ""


def _axes(width: float, x_label: str) -> Axes:
    axes = Figure(figsize=(width, HIGH_INCHES), layout="constrained").subplots()
    axes.set_xlabel(x_label)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=int(width), integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return axes


def _plot(title: str, note: str, legend: list[tuple[str, str]], axes: Axes) -> Plot:
    figure = axes.get_figure(root=True)
    assert figure
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    image = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return Plot(title, note, legend, image, is_wide=figure.get_figwidth() == WIDE_INCHES)
