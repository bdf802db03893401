"""The Grafana dashboard. After a change, write its JSON with `python -m deploy.grafana.dashboard`."""

from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery, Dashboard, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh, VariableSort

from deploy.grafana.panels import DATASOURCE
from deploy.grafana.queries import series
from deploy.grafana.sections import OUTAGES, SECTIONS

JSON_FILE = Path(__file__).parent / "dashboards" / "regretd.json"
GRID_COLUMNS = 24


def choice(name: str, series: str) -> QueryVariable:
    """A drop-down list of the values that the label `name` takes in `series`."""
    return (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def outage_marks() -> AnnotationQuery:
    """Grafana reads an annotation's title as HTML, so experts' names go in its tags."""
    return (
        AnnotationQuery()
        .name("Outages")
        .datasource(DATASOURCE)
        .expr(f"{OUTAGES} > 0")
        .step("15s")
        .title_format("An expert is down")
        .tag_keys("expert")
        .icon_color("red")
    )


def render() -> str:
    dashboard = (
        Dashboard("regretd")
        .uid("regretd")
        .description("Whether the workers keep up, routing helps and the learners learn, and which key does not.")
        .tags(["regretd"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(choice("job", "regretd_build_info"))
        .with_variable(choice("key", series("learner_rounds")))
        .annotation(outage_marks())
    )
    for title, lines in SECTIONS.items():
        dashboard.with_row(Row(title))
        for line in lines:
            for panel in line:
                dashboard.with_panel(panel.span(GRID_COLUMNS // len(line)))

    built = dashboard.build()
    for number, placed in enumerate(built.panels or [], start=1):
        placed.id_val = number
    return JSONEncoder(indent=2, sort_keys=True).encode(built) + "\n"


if __name__ == "__main__":
    JSON_FILE.write_text(render())
