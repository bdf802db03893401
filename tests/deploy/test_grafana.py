import re

import pytest

from tests.deploy.files import DASHBOARD_FILE, dashboard, panels, read_yaml


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # Older Grafanas read only the classic schema.
def test_the_committed_json_is_what_the_code_generates():
    from deploy.grafana.dashboard import render

    assert DASHBOARD_FILE.read_text() == render(), "run: python -m deploy.grafana.dashboard"


def test_every_panel_has_a_unit_a_description_and_a_query():
    for title, panel in panels().items():
        assert panel["fieldConfig"]["defaults"]["unit"], title
        assert panel["description"].endswith("."), title
        assert panel["targets"], title


def test_panels_fill_the_grid_without_overlap():
    boxes = [panel["gridPos"] for panel in dashboard()["panels"]]
    cells = [(box["y"] + y, box["x"] + x) for box in boxes for y in range(box["h"]) for x in range(box["w"])]
    assert sorted(cells) == [divmod(index, 24) for index in range(len(cells))]


def test_every_variable_in_use_is_declared():
    used = set(re.findall(r"\$\{?([a-z]+)", DASHBOARD_FILE.read_text()))
    assert used == {variable["name"] for variable in dashboard()["templating"]["list"]}


def test_no_query_mixes_in_another_job():
    for title, panel in panels().items():
        for target in panel["targets"]:
            assert not re.search(r'\bregretd_\w+\b(?!\{job="\$job")', target["expr"]), title


def test_no_experts_name_goes_where_grafana_reads_html():
    [marks] = dashboard()["annotations"]["list"]
    assert "{{" not in marks["titleFormat"] + marks.get("textFormat", "")


def test_grafana_is_told_the_real_scrape_interval():
    (source,) = read_yaml("grafana/provisioning/datasources/prometheus.yaml")["datasources"]
    assert source["jsonData"]["timeInterval"] == read_yaml("prometheus/prometheus.yaml")["global"]["scrape_interval"]
