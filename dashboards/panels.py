"""The kinds of panel. A width is in Grafana's 24 columns."""

from collections.abc import Mapping
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from .layout import DATA_SOURCE

PHASE_COLORS = {
    "Pending": "yellow",
    "Running": "blue",
    "Suspended": "purple",
    "Pruned": "purple",
    "Killed": "gray",
    "Succeeded": "green",
    "Failed": "red",
    "Deleted": "gray",
}
USE_COLORS = {"productive": "green", "startup": "blue", "lost": "red", "stalled": "orange", "waiting": "gray"}


def number(
    title: str, expression: str, *, unit: str = "none", bad_from: float | None = None, legend: str = ""
) -> stat.Panel:
    steps = [models.Threshold(color="text")]
    if bad_from is not None:
        steps.append(models.Threshold(value=bad_from, color="red"))
    return (
        stat.Panel()
        .title(title)
        .datasource(DATA_SOURCE)
        .with_target(_query(expression).instant().legend_format(legend or title))
        .unit(unit)
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .span(4)
        .height(4)
    )


def word(title: str, expression: str, label: str) -> stat.Panel:
    """Shows a label's value in place of a number."""
    return number(title, expression, legend=f"{{{{{label}}}}}").text_mode(options.BigValueTextMode.NAME)


def chart(title: str, lines: Mapping[str, str], *, unit: str = "short", width: int = 12) -> timeseries.Panel:
    """`lines` has an expression for each legend."""
    panel = (
        timeseries.Panel()
        .title(title)
        .datasource(DATA_SOURCE)
        .unit(unit)
        .legend(common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING))
        .span(width)
        .height(8)
    )
    for reference, (legend, expression) in zip(ascii_uppercase, lines.items(), strict=False):
        panel.with_target(_query(expression, reference).range().legend_format(legend))
    return panel


def counts(title: str, lines: Mapping[str, str], *, width: int = 12) -> timeseries.Panel:
    """Whole numbers, stacked."""
    return (
        chart(title, lines, width=width)
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .fill_opacity(40)
        .decimals(0)
        .min(0)
    )


def phases(title: str, expression: str, *, width: int = 12) -> timeseries.Panel:
    return _colored(counts(title, {"{{phase}}": expression}, width=width), PHASE_COLORS)


def uses(title: str, expression: str) -> timeseries.Panel:
    """Seconds, stacked by what they went into."""
    return _colored(counts(title, {"{{use}}": expression}).unit("s"), USE_COLORS)


def rows(
    title: str,
    expression: str,
    *,
    value: str = "",
    unit: str = "none",
    links: Mapping[str, dashboard.DashboardLink] | None = None,
    width: int = 12,
) -> table.Panel:
    """A row for each series, and a column for each label. The value is shown if it is given a name."""
    columns = {"excludeByName": {"Time": True, "Value": not value}, "renameByName": {"Value": value} if value else {}}
    panel = _table(title, expression, width).with_transformation(_transformation("organize", columns)).unit(unit)
    for column, link in (links or {}).items():
        target = {"title": link.build().title, "url": link.build().url}
        panel.override_by_name(column, [models.DynamicConfigValue("links", [target])])
    return panel


def matrix(title: str, expression: str, *, row: str, column: str, cell: str = "Value") -> table.Panel:
    fields = {"rowField": row, "columnField": column, "valueField": cell}
    return _table(title, expression, 12).with_transformation(_transformation("groupingToMatrix", fields))


def _colored(panel: timeseries.Panel, colors: Mapping[str, str]) -> timeseries.Panel:
    for legend, color in colors.items():
        panel.override_by_name(legend, [models.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": color})])
    return panel


def _table(title: str, expression: str, width: int) -> table.Panel:
    query = _query(expression).instant().format(PromQueryFormat.TABLE)
    return table.Panel().title(title).datasource(DATA_SOURCE).with_target(query).filterable(True).span(width).height(8)


def _transformation(name: str, settings: object) -> models.DataTransformerConfig:
    return models.DataTransformerConfig(id_val=name, options=settings)


def _query(expression: str, reference: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATA_SOURCE).expr(expression).ref_id(reference)
