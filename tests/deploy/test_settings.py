"""A misspelt variable is silently ignored, so each one that the deployment files and their docs name is checked."""

import re

import pytest

from regretd.cli.loading import MODELS, PREFIX, load
from regretd.cli.main import regretd
from regretd.cli.run import run
from regretd.http.settings import Serving
from regretd.monitoring.settings import Monitoring
from tests.deploy.files import DEPLOY, ROOT, image_environment, image_ports, kubernetes_settings, read_yaml

FILES = [path for path in DEPLOY.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
TEXT = "\n".join(path.read_text() for path in [*FILES, ROOT / "docs/deploy.md", ROOT / "docs/alerts.md"])
COMPOSE = read_yaml("compose.yaml")["services"]
FLAG = r"--[a-z][a-z-]+"


def flags_of(command):
    return {"--help", *(flag for parameter in command.params for flag in parameter.opts)}


def assignments(name):
    return dict(re.findall(r"(?<!#)(REGRETD_\w+)=(.*)", (DEPLOY / name).read_text()))


def test_every_variable_is_a_setting():
    named = set(re.findall(r"REGRETD_[A-Z_]+", TEXT))
    assert named
    assert named <= {PREFIX + name.upper() for model in MODELS for name in model.model_fields}


def test_every_flag_belongs_to_its_command():
    uses = re.findall(r"\bregretd ([a-z]+)((?: [\w./:-]+)*)", TEXT)
    commands = [(command, rest) for name, rest in uses if (command := regretd.get_command(None, name))]
    assert commands
    for command, rest in commands:
        assert set(re.findall(FLAG, rest)) <= flags_of(command), rest


def test_flags_that_the_dashboard_and_runbook_advise_belong_to_the_worker():
    advice = (DEPLOY / "grafana/sections.py").read_text() + (ROOT / "docs/alerts.md").read_text()
    alone = set(re.findall(FLAG, re.sub(r"`regretd [^`]*`", "", advice)))
    assert alone
    assert alone <= flags_of(run)


def test_the_image_exposes_the_default_ports():
    assert image_ports() == {"metrics": Monitoring().metrics_port, "http": Serving().port}


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param(image_environment() | COMPOSE["worker"]["environment"], id="compose"),
        pytest.param(image_environment() | COMPOSE["serve"]["environment"], id="compose serve"),
        pytest.param(image_environment() | kubernetes_settings("regretd"), id="kubernetes"),
        pytest.param(image_environment() | kubernetes_settings("regretd", "regretd-serve"), id="kubernetes serve"),
        pytest.param(assignments("systemd/regretd.env") | assignments("systemd/sasl.conf"), id="systemd"),
    ],
)
def test_the_commands_accept_the_values(variables, monkeypatch, tmp_path):
    (tmp_path / "secret").touch()
    for name, value in variables.items():
        monkeypatch.setenv(name, str(tmp_path / "secret") if name.endswith("_FILE") else value)
    loaded = load({model.__name__: model for model in MODELS}, {}, None)
    assert loaded["Connection"].brokers == variables["REGRETD_BROKERS"]


def test_the_two_units_have_one_sandbox():
    worker, serve = ((DEPLOY / f"systemd/{name}.service").read_text() for name in ("regretd", "regretd-serve"))
    assert worker[worker.index("DynamicUser") :] == serve[serve.index("DynamicUser") :]
    assert "ExecStart=/opt/regretd/bin/regretd serve\n" in serve
