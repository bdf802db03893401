"""What the demo shows: live panels on a terminal, plain lines in a pipe, and a summary."""

import math
from collections.abc import Iterable, Iterator

from rich.bar import Bar
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from regretd.contract.events import Parsed
from regretd.local.demo import Decisions
from regretd.local.digit_models import is_down
from regretd.local.feed import BLENDER, LEARNERS, ROUTER
from regretd.local.outage_view import Timeline

_ROUNDS_PER_FRAME, _ROUNDS_PER_LINE = 8, 100


def watch(console: Console, rounds: Iterable[Decisions], latest: Decisions, timeline: Timeline) -> None:
    """Keeps `latest` and `timeline` up to date, so that an interrupted demo can still be summed up."""
    with Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
        for count, decisions in enumerate(rounds, 1):
            latest.update(decisions)
            if ROUTER in decisions:
                timeline.note(decisions[ROUTER])
            if console.is_terminal and count % _ROUNDS_PER_FRAME == 0:
                live.update(Group(_panels(latest), "", timeline.chart()), refresh=True)
            elif not console.is_terminal and count % _ROUNDS_PER_LINE == 0:
                for key, decision in latest.items():
                    weights = " ".join(f"{p:.2f}" for p in _weights(decision).values())
                    down = "".join(f"  {expert} is DOWN" for expert in _down(key, decision))
                    console.out(f"{key:17} {_figures(decision)}  weights {weights}{down}", highlight=False)
        if console.is_terminal:
            live.update(Group(_panels(latest), "", timeline.chart()))


def summary(decisions: Decisions) -> Iterator[str]:
    for key, decision in decisions.items():
        rounds, (leader, weight) = decision["round"] - 1, max(_weights(decision).items(), key=lambda each: each[1])
        if decision["bound"] is not None:
            side = "under" if decision["regret"] <= decision["bound"] else "OVER"
            verdict = f"regret {decision['regret']:.1f}, {side} its bound of {decision['bound']:.1f}"
        elif key == BLENDER:
            blend, best = (math.sqrt(loss / rounds) for loss in (decision["total_loss"], _best_loss(decision)))
            verdict = f"RMSE {blend:.2f}, against {best:.2f} for the best pollster alone"
        else:
            verdict = f"mean error {decision['total_loss'] / max(rounds, 1):.2f}"
        yield f"{key}: after {rounds:,} rounds, {weight:.0%} on {leader}; {verdict}."


def _best_loss(decision: Parsed) -> float:
    return max(float(decision["total_loss"] - decision["regret"]), 0)


def _panels(decisions: Decisions) -> Table:
    grid = Table.grid(padding=(1, 3))
    panels = [_panel(key, decision) for key, decision in decisions.items()]
    for first in range(0, len(panels), 2):
        grid.add_row(*panels[first : first + 2])
    return grid


def _panel(key: str, decision: Parsed) -> Group:
    bars = Table.grid(padding=(0, 1))
    for expert, probability in _weights(decision).items():
        label, colour = (f"{expert} is DOWN", "red") if expert in _down(key, decision) else (expert, "cyan")
        bars.add_row(f"{label:15}", f"{probability:.2f}", Bar(1, 0, probability, width=17, color=colour))
    if bound := decision["bound"]:
        share = decision["regret"] / bound
        bars.add_row("regret / bound", f"{share:.2f}", Bar(1, 0, share, width=17, color="green"))
    return Group(Text(key, "bold"), Text(LEARNERS[key], "dim"), _figures(decision), bars)


def _down(key: str, decision: Parsed) -> list[str]:
    return [model for model in _weights(decision) if key == ROUTER and is_down(model, decision["round"] - 1)]


def _figures(decision: Parsed) -> str:
    bound = "" if decision["bound"] is None else f"  bound {decision['bound']:.1f}"
    return f"round {decision['round']}  regret {decision['regret']:.1f}{bound}"


def _weights(decision: Parsed) -> dict[str, float]:
    if "top" in decision:
        return {f"direction {rank}": leader["probability"] for rank, leader in enumerate(decision["top"], 1)}
    return dict(decision["distribution"])
