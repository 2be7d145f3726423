"""The generated files, as far as they can be judged without running anything."""

import json
import re

import pytest
import yaml

from deploy.monitoring.files import (
    DASHBOARD_FOLDER,
    DEPLOY,
    GRAFANA_RULES,
    PROMETHEUS_RULES,
    rendered_files,
)

DASHBOARDS = sorted(DASHBOARD_FOLDER.iterdir())


def rules_in(path):
    return [rule for group in yaml.safe_load(path.read_text())["groups"] for rule in group["rules"]]


def graphs_in(path):
    return [panel for panel in json.loads(path.read_text())["panels"] if panel["type"] != "row"]


def expressions_of(panel):
    return [target["expr"] for target in panel["targets"]]


def test_no_file_is_stale():
    on_disk = {path: path.read_text() for path in (PROMETHEUS_RULES, GRAFANA_RULES, *DASHBOARDS)}
    assert on_disk == rendered_files(), "run `make monitoring`"


def test_each_alert_has_a_runbook_entry():
    entries = re.split(r"^### ", (DEPLOY.parent / "docs/alerts.md").read_text(), flags=re.M)[1:]
    by_anchor = {f"docs/alerts.md#{entry.split()[0].lower()}": entry for entry in entries}
    assert set(by_anchor) == {rule["annotations"]["runbook"] for rule in rules_in(PROMETHEUS_RULES)}
    for entry in by_anchor.values():
        assert re.search(r"\*\*Means.*\*\*Look at.*\*\*Do", entry, re.S), entry


def test_grafana_has_the_same_rules_within_its_limits():
    (source,) = yaml.safe_load(
        (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text()
    )["datasources"]
    for ours, theirs in zip(rules_in(PROMETHEUS_RULES), rules_in(GRAFANA_RULES), strict=True):
        query, condition = theirs["data"]
        assert (theirs["title"], query["model"]["expr"]) == (ours["alert"], ours["expr"])
        assert all(theirs[key] == ours[key] for key in ("for", "labels", "annotations"))
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,40}", theirs["uid"])
        assert theirs["condition"] == condition["refId"]
        assert query["datasourceUid"] == source["uid"]
    used = {panel["datasource"]["uid"] for path in DASHBOARDS for panel in graphs_in(path)}
    assert used == {source["uid"]}


@pytest.mark.parametrize("name", ["fleet", "team"])
def test_savings_sit_beside_coverage_and_fail_open_rate_and_apart_from_estimates(name):
    panels = graphs_in(DASHBOARD_FOLDER / f"{name}.json")
    (savings,) = [p for p in panels if "period_saved_tokens" in str(expressions_of(p))]
    beside = str(
        [expressions_of(p) for p in panels if p["gridPos"]["y"] == savings["gridPos"]["y"]]
    )
    assert "period_coverage_ratio" in beside
    assert "period_fail_open_ratio" in beside
    (estimates,) = [p for p in panels if "estimated_saved_tokens" in str(expressions_of(p))]
    assert len(estimates["targets"]) == 1


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_a_hole_is_a_gap(path):
    for panel in graphs_in(path):
        assert panel["fieldConfig"]["defaults"]["custom"]["spanNulls"] is False
        assert "vector(" not in str(expressions_of(panel))
