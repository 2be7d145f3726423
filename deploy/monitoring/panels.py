"""A graph, and a dashboard made of rows of graphs."""

from collections.abc import Iterable, Mapping

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, VisibilityMode
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType

DATASOURCE_UID = "truetally-prometheus"
DATASOURCE = DataSourceRef(type_val="prometheus", uid=DATASOURCE_UID)
_TAG = "truetally"
_PANELS_ACROSS = 3
_GRID_WIDTH = 24


def graph(title: str, meaning: str, unit: str, queries: Mapping[str, str]) -> timeseries.Panel:
    """`queries` maps each legend to its expression. Where a series has no value, there is a gap."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(meaning)
        .unit(unit)
        .datasource(DATASOURCE)
        .span(_GRID_WIDTH // _PANELS_ACROSS)
        .height(8)
        .span_nulls(False)
        .show_points(VisibilityMode.AUTO)
        .axis_soft_min(0)
        .legend(common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST))
    )
    for number, (legend, expression) in enumerate(queries.items()):
        query = prometheus.Dataquery().expr(expression).legend_format(legend).range()
        panel.with_target(query.ref_id(chr(ord("A") + number)))
    return panel


def board(name: str, rows: Mapping[str, Iterable[timeseries.Panel]]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Truetally").type(DashboardLinkType.DASHBOARDS).tags([_TAG])
    built = (
        dashboard.Dashboard(f"Truetally: {name}")
        .uid(f"truetally-{name}")
        .tags([_TAG])
        .link(others.keep_time(True))
        .readonly()
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .time("now-6h", "now")
        .refresh("1m")
    )
    panel_id = 0
    for title, panels in rows.items():
        built.with_row(dashboard.Row(title).id(panel_id := panel_id + 1))
        for panel in panels:
            built.with_panel(panel.id(panel_id := panel_id + 1))
    return built
