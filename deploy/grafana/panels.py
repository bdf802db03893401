"""The three shapes of panel on the dashboard. Each takes a title, a unit, a description and PromQL."""

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models.common import (
    BigValueGraphMode,
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    StackingMode,
    TooltipDisplayMode,
    VisibilityMode,
    VizOrientation,
)
from grafana_foundation_sdk.models.dashboard import Threshold, ThresholdsMode

DATASOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
CHOOSE_KEY = (
    "/d/regretd?${__url_time_range}&${datasource:queryparam}&${job:queryparam}"
    "&var-key=${__field.labels.key:percentencode}"
)

Panel = stat.Panel | timeseries.Panel | bargauge.Panel


def figure(title: str, unit: str, description: str, query: str, red_from: float | None = None) -> stat.Panel:
    """One number, as it is now."""
    return (
        stat.Panel()
        .title(title)
        .unit(unit)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .reduce_options(_latest())
        .graph_mode(BigValueGraphMode.NONE)
        .thresholds(_colours(red_from))
        .height(4)
    )


def graph(title: str, unit: str, description: str, queries: dict[str, str], stacked: bool = False) -> timeseries.Panel:
    """Lines over time; `queries` maps each legend to its query."""
    panel = (
        timeseries.Panel()
        .title(title)
        .unit(unit)
        .description(description)
        .datasource(DATASOURCE)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(LegendDisplayMode.LIST)
            .placement(LegendPlacement.BOTTOM)
        )
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
        .stacking(common.StackingConfig().mode(StackingMode.NORMAL if stacked else StackingMode.NONE))
        .fill_opacity(60 if stacked else 0)
        .show_points(VisibilityMode.NEVER)
        .axis_soft_min(0)
        .height(8)
    )
    for index, (legend, query) in enumerate(queries.items()):
        panel.with_target(
            prometheus.Dataquery().ref_id(chr(ord("A") + index)).expr(query).legend_format(legend).range()
        )
    return panel


def ranking(title: str, unit: str, description: str, query: str, red_from: float | None = None) -> bargauge.Panel:
    """The ten keys with the highest value now. A click on one chooses it."""
    worst = prometheus.Dataquery().ref_id("A").expr(f"sort_desc(topk(10, {query}))").legend_format("{{key}}").instant()
    return (
        bargauge.Panel()
        .title(title)
        .unit(unit)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(worst)
        .reduce_options(_latest())
        .display_name("${__field.labels.key}")  # Or a lone bar would have no name.
        .min(0)
        .orientation(VizOrientation.HORIZONTAL)
        .thresholds(_colours(red_from))
        .data_links([dashboard.DashboardLink("Show this key").url(CHOOSE_KEY)])
        .height(8)
    )


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _colours(red_from: float | None) -> dashboard.ThresholdsConfig:
    steps = [Threshold(color="blue")]
    if red_from is not None:
        steps = [Threshold(color="green"), Threshold(value=red_from, color="red")]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
