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


def kubernetes_settings(*maps):
    """The variables that these config maps give a pod, the later over the earlier."""
    literals = {
        each["name"]: each["literals"] for each in read_yaml("kubernetes/kustomization.yaml")["configMapGenerator"]
    }
    return dict(literal.split("=") for name in maps for literal in literals[name])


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


def image_ports():
    return dict(zip(("metrics", "http"), map(int, image_instructions("EXPOSE")), strict=True))


def image_environment():
    return dict(pair.split("=") for line in image_instructions("ENV") for pair in line.split())
