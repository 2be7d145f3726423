"""The text of each generated file."""

import json
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.monitoring.alert import Alert, Severity, grafana_group, prometheus_group
from deploy.monitoring.dashboards import DASHBOARDS
from deploy.monitoring.pages import PAGES
from deploy.monitoring.tickets import TICKETS

DEPLOY = Path(__file__).parents[1]
PROMETHEUS_RULES = DEPLOY / "prometheus/rules.yml"
GRAFANA_RULES = DEPLOY / "grafana/provisioning/alerting/rules.yml"
DASHBOARD_FOLDER = DEPLOY / "grafana/dashboards"
ALERTS: dict[Severity, list[Alert]] = {"page": PAGES, "ticket": TICKETS}

_NOTICE = "# Written by `make monitoring`. Edit deploy/monitoring/, not this file.\n"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        """Long expressions keep their lines."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def rendered_files() -> dict[Path, str]:
    for_prometheus = [prometheus_group(*group) for group in ALERTS.items()]
    for_grafana = [grafana_group(*group) for group in ALERTS.items()]
    files = {
        PROMETHEUS_RULES: _yaml({"groups": for_prometheus}),
        GRAFANA_RULES: _yaml({"apiVersion": 1, "groups": for_grafana}),
    }
    for name, make in DASHBOARDS.items():
        text = json.dumps(make().build(), cls=JSONEncoder, indent=2, sort_keys=True)
        files[DASHBOARD_FOLDER / f"{name}.json"] = f"{text}\n"
    return files


def _yaml(document: object) -> str:
    return _NOTICE + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=10_000)
