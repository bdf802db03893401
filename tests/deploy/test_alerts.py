import re

from tests.deploy.files import ROOT, alerts, read_yaml


def test_every_alert_has_a_firing_and_a_quiet_case():
    checks = [check for case in read_yaml("prometheus/alerts.test.yaml")["tests"] for check in case["alert_rule_test"]]
    covered = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert covered == {(name, fires) for name in alerts() for fires in (True, False)}


def test_every_alert_points_to_its_own_runbook_entry():
    assert re.findall(r"^## (Regretd\w+)$", (ROOT / "docs/alerts.md").read_text(), re.MULTILINE) == list(alerts())
    for name, rule in alerts().items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"
