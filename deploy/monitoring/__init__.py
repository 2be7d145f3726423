"""Alert rules and dashboards. `python -m deploy.monitoring` writes their files."""
