"""The panels of "Is it helping?" through restarts and rebalances, on Prometheus's own engine with a made-up clock."""

import json
import shutil
import subprocess

from regretd.local.conda import conda_prefix
from tests.deploy.files import panels


def assert_shown(folder, series, expected):
    """`series` have a value each minute. `expected` has the values by expert of each panel's queries, at minute 4."""
    checks = []
    for title, answers in expected.items():
        for target, answer in zip(panels()[title]["targets"], answers, strict=True):
            query = target["expr"].replace("$job", "j").replace("$__rate_interval", "5m").replace("${key:raw}", "k")
            samples = [{"labels": f'{{expert="{name}"}}' if name else "{}", "value": n} for name, n in answer.items()]
            checks.append({"expr": f"round(1000 * ({query})) / 1000", "eval_time": "4m", "exp_samples": samples})
    inputs = [{"series": "regretd_" + name.replace("{", '{job="j",'), "values": each} for name, each in series.items()]
    tests = folder / "tests.yaml"
    tests.write_text(json.dumps({"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}]}))
    promtool = shutil.which("promtool") or conda_prefix("prometheus", "2") / "bin/promtool"
    result = subprocess.run([promtool, "test", "rules", tests], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_fleets_figures_outlast_a_restart_and_negative_losses(tmp_path):
    steps = {("1", "a"): (30, 0, 15, 45), ("2", "a"): (30, 15, 60, 0), ("2", "b"): (20, 0, 0, 40)}
    minutes = {"1": (0, 1, 2, 1, 2), "2": (0, 1, 2, 3, 4)}  # Since each worker started
    series = {
        f'expert_{name}_total{{instance="{host}",expert="{expert}"}}': " ".join(str(step * t) for t in minutes[host])
        for (host, expert), each in steps.items()
        for name, step in zip(("reports", "failures", "losses", "gains"), each, strict=True)
    }
    expected = {
        "Traffic by expert": [{"a": 0.75, "b": 0.25}],
        "Loss by expert": [{"a": 0.5, "b": -2}, {"": -0.125}],
        "Failures by expert": [{"a": 0.25, "b": 0}],
    }
    assert_shown(tmp_path, series, expected)


def router(worker, rounds, reports, loss):
    own = f'{{instance="{worker}",key="k"'
    expert = own + ',expert="a"}'
    figures = {f"learner_rounds{own}}}": rounds, f"learner_loss{own}}}": loss}
    return figures | {f"learner_expert_reports{expert}": reports, f"learner_expert_loss{expert}": loss}


def test_a_key_that_moves_to_another_worker_shows_only_what_is_new(tmp_path):
    before = router(1, "900 920 stale", "800 810 stale", "7000 6990 stale")
    after = router(2, "_ _ 940 960 980", "_ _ 820 830 840", "_ _ 6980 6970 6960")
    assert_shown(
        tmp_path, before | after, {"The key's traffic": [{"a": 0.5}], "The key's loss": [{"a": -1}, {"": -0.5}]}
    )


def test_a_key_that_began_afresh_is_blank_and_not_wrong(tmp_path):
    series = router(1, "50 60 10 50 90", "45 55 1 2 3", "45 55 1 2 3")
    assert_shown(tmp_path, series, {"The key's traffic": [{}], "The key's loss": [{}, {}]})
