"""Write the references for settings and metrics from the code: `python -m docs.generate`."""

from pathlib import Path

from regretd.cli.loading import MODELS
from regretd.cli.main import COMMANDS, regretd
from regretd.cli.options import flag
from regretd.monitoring.catalogue import METRICS, PREFIX
from regretd.monitoring.census import BUSIEST_KEYS, OUTAGE_KEYS, SHOWN_KEYS, WORST_KEYS
from regretd.monitoring.fleet import ROUTED_EXPERTS
from regretd.monitoring.traffic import HALF_LIFE_S
from regretd.streaming.experts import NAMED_EXPERTS, OTHER

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by `make generated`. Change the code, not this file. -->"

SETTINGS = f"""{NOTICE}
# Settings

A flag wins over a variable, and a variable over the TOML file that `--config` or `REGRETD_CONFIG` names. One file can
serve every command. All are checked at the start, and a bad one ends the command with status 2.

| Flag | Variable | TOML |
|---|---|---|
| `--half-life 500` | `REGRETD_HALF_LIFE=500` | `half_life = 500` |
| `--range 0 10` | `REGRETD_RANGE='[0, 10]'` | `range = [0, 10]` |
| `--center`, `--no-center` | `REGRETD_CENTER=true` | `center = true` |
| `--watch eu --watch us` | `REGRETD_WATCH='["eu", "us"]'` | `watch = ["eu", "us"]` |
"""

METRICS_PAGE = f"""{NOTICE}
# Metrics

A worker serves these at `/metrics`, beside the usual `process_*` series. They count committed work only, and a
partition's learners are reported by the worker that holds it, so sums over workers count nothing twice.

Figures on learners and outages come from a census that a scrape starts. In a large fleet it runs in the background, on
a small share of the CPU, so a scrape shows the last census that finished. Learners have different units, so the fleet
is described by two cumulative histograms of ratios, which `histogram_quantile` takes without `rate`.

| Metric | Type | Meaning |
|---|---|---|
{{rows}}
An expert's mean loss is the rate of `expert_losses_total`, less that of `expert_gains_total`, over that of
`expert_reports_total`. These count for both routing rules. Outages and `learner_expert_*` need the rule `adaptive`.

## Which keys and experts have series

A worker's number of series is bounded, whatever is sent.

| Series | Cover |
|---|---|
| `learner_*` | The keys given to `--watch`, and {SHOWN_KEYS} others. |
| `learner_expert_*` | {ROUTED_EXPERTS} experts of each: its leaders, any that are down, then the most used. |
| `expert_*_total` | {NAMED_EXPERTS} names. A name gives way to one that is twice as busy. |
| `expert_outages` | The {NAMED_EXPERTS} names that are down for the most routers. |

The remaining names are counted under `expert="{OTHER}"`, as are late reports of retired experts.
Experts in a list are named by their positions.

The {SHOWN_KEYS} keys always include:

- the {BUSIEST_KEYS} busiest, by rounds, which count half as much after {HALF_LIFE_S // 60} minutes;
- the {OUTAGE_KEYS} busiest with an outage;
- the {WORST_KEYS} worst by either ratio.

A key that drops out of these keeps its series until the room is needed.
"""


def settings() -> str:
    flags = {name: {each.name for each in regretd.get_command(None, name).params} for name in COMMANDS}
    page = SETTINGS
    for model in MODELS:
        commands = ", ".join(f"`{name}`" for name in COMMANDS if flags[name] >= model.model_fields.keys())
        page += (
            f"\n## {model.__doc__.split('.')[0]}\n\nFor {commands}.\n\n| Flag | Default | Meaning |\n|---|---|---|\n"
        )
        for name, field in model.model_fields.items():
            default = "" if field.default in (None, ()) else f"`{field.default}`"
            page += f"| `{flag(name)}` | {default} | {field.description} |\n"
    return page


def metrics() -> str:
    rows = ""
    for name, (kind, labels, text) in METRICS.items():
        series = PREFIX + name + (f"{{{','.join(labels)}}}" if labels else "")
        rows += "| `{}` | {} | {} |\n".format(series, kind, text.replace("|", r"\|"))
    return METRICS_PAGE.format(rows=rows)


def files() -> dict[Path, str]:
    return {FOLDER / "settings.md": settings(), FOLDER / "metrics.md": metrics()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
