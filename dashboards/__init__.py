"""Builds the Grafana dashboards in json/."""
