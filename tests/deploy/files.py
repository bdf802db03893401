"""The files under deploy/, parsed."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ALERTS_FILE = DEPLOY / "prometheus/alerts.yaml"
DASHBOARD_FILE = DEPLOY / "grafana/dashboards/regretd.json"


def read_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def alerts():
    return {rule["alert"]: rule for group in read_yaml(ALERTS_FILE)["groups"] for rule in group["rules"]}


def dashboard():
    return json.loads(DASHBOARD_FILE.read_text())


def panels():
    return {panel["title"]: panel for panel in dashboard()["panels"] if panel["type"] != "row"}


def image_instructions(keyword):
    """The arguments of each of the Dockerfile's instructions of one kind."""
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [line.removeprefix(keyword).strip() for line in lines if line.startswith(keyword + " ")]


def image_environment():
    return dict(pair.split("=") for line in image_instructions("ENV") for pair in line.split())
