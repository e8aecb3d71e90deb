"""What the dashboards share: their frame, their variables and the links between them."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.common import DataSourceRef

DATA_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
PAGES = ("fleet", "job", "study", "recovery", "service")


def address(page: str, **variables: str) -> str:
    chosen = "".join(f"&var-{name}={value}" for name, value in variables.items())
    return f"/d/trainledger-{page}?${{datasource:queryparam}}{chosen}"


def link(title: str, page: str, **variables: str) -> builders.DashboardLink:
    """For a cell of a table. Grafana's keepTime does not act on these."""
    return builders.DashboardLink(title).url(address(page, **variables) + "&${__url_time_range}")


def cell(column: str) -> str:
    return f"${{__data.fields.{column}}}"


def variable(name: str, selector: str, *, many: bool = False) -> builders.QueryVariable:
    """Offers the values of the label `name`."""
    query = f"label_values({selector}, {name})"
    built = (
        builders.QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATA_SOURCE)
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )
    if many:
        # ".*" also matches a series that lacks the label.
        built.multi(True).include_all(True).all_value(".*").current(models.VariableOption(text="All", value="$__all"))
    return built


def dashboard(
    page: str,
    description: str,
    variables: Sequence[builders.QueryVariable],
    rows: Mapping[str, Sequence[Builder[models.Panel]]],
) -> models.Dashboard:
    frame = (
        builders.Dashboard(f"trainledger / {page.capitalize()}")
        .uid(f"trainledger-{page}")
        .description(description)
        .tags(["trainledger"])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .variables([builders.DatasourceVariable("datasource").label("Data source").type("prometheus"), *variables])
        .links([_top_link(page, other) for other in PAGES if other != page])
    )
    for title, panels in rows.items():
        frame.with_row(builders.Row(title))
        for panel in panels:
            frame.with_panel(panel)
    built = frame.build()
    for number, placed in enumerate(built.panels or [], start=1):
        placed.id_val = number
    return built


def _top_link(origin: str, page: str) -> builders.DashboardLink:
    # The service's namespace is its own, not that of a job; and only the fleet and recovery take several.
    keeps_namespace = origin in ("job", "study") and page != "service"
    url = address(page, namespace="${namespace}") if keeps_namespace else address(page)
    built = builders.DashboardLink(page.capitalize()).type(models.DashboardLinkType.LINK).url(url).keep_time(True)
    # The SDK presets a placement that hides the link in a menu, and has no way to unset it.
    built.build().placement = None  # type: ignore[assignment]
    return built
