"""What an alert is, and how Prometheus and Grafana each want it written."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from deploy.monitoring.panels import DATASOURCE_UID

Severity = Literal["page", "ticket"]
# Tickets look back up to a week over every team, which is too much work to repeat often.
INTERVALS: dict[Severity, str] = {"page": "30s", "ticket": "2m"}


@dataclass(frozen=True)
class Alert:
    name: str
    # Has a sample for each thing that is wrong, and none when all is well.
    expression: str
    lasting: str
    summary: str
    # Whether Grafana fires it when Prometheus cannot be queried. Otherwise it keeps its state.
    fires_when_blind: bool = False

    @property
    def annotations(self) -> dict[str, str]:
        return {"summary": self.summary, "runbook": f"docs/alerts.md#{self.name.lower()}"}


def prometheus_group(severity: Severity, alerts: Iterable[Alert]) -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.lasting,
            "labels": {"severity": severity},
            "annotations": alert.annotations,
        }
        for alert in alerts
    ]
    return {"name": f"truetally-{severity}", "interval": INTERVALS[severity], "rules": rules}


def grafana_group(severity: Severity, alerts: Iterable[Alert]) -> dict[str, Any]:
    rules = [
        {
            "uid": alert.name,
            "title": alert.name,
            "condition": "B",
            "data": _grafana_steps(alert.expression),
            "for": alert.lasting,
            # No sample is the healthy answer. Lost series have alerts of their own.
            "noDataState": "OK",
            "execErrState": "Alerting" if alert.fires_when_blind else "KeepLast",
            "labels": {"severity": severity},
            "annotations": alert.annotations,
        }
        for alert in alerts
    ]
    return {
        "orgId": 1,
        "name": f"truetally-{severity}",
        "folder": "Truetally",
        "interval": INTERVALS[severity],
        "rules": rules,
    }


def _grafana_steps(expression: str) -> list[dict[str, Any]]:
    """Grafana fires on a value that is not 0, Prometheus on any value. Step B bridges the two."""
    return [
        {
            "refId": "A",
            "datasourceUid": DATASOURCE_UID,
            "relativeTimeRange": {"from": 600, "to": 0},
            "model": {"refId": "A", "expr": expression, "instant": True, "range": False},
        },
        {
            "refId": "B",
            "datasourceUid": "__expr__",
            "queryType": "math",
            "model": {
                "refId": "B",
                "datasource": {"type": "__expr__", "uid": "__expr__"},
                "type": "math",
                "expression": "is_number($A)",
            },
        },
    ]
