#!/usr/bin/env bash
# Runs every checker of deploy/ that needs neither a Docker engine nor a cluster.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PWD/.checkers_cache/bin:$PATH

for checker in promtool docker-compose kustomize kubernetes-validate systemd-analyze; do
    if ! command -v "$checker" >/dev/null; then
        echo "$checker is missing: install the dev extra into .venv, then run deploy/install-checkers.sh as root." >&2
        exit 1
    fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "== Prometheus configuration and alerts"
promtool check config deploy/prometheus/prometheus.yaml
promtool test rules deploy/prometheus/alerts.test.yaml

echo "== Compose"
docker-compose --file deploy/compose.yaml config --quiet

echo "== Kubernetes"
kustomize build deploy/kubernetes >"$scratch/manifests.yaml"
kubernetes-validate --strict "$scratch/manifests.yaml"

echo "== systemd"
# It wants the unit's programs to exist, so this copy of the unit runs those in .venv.
sed "s|/opt/regretd/|$PWD/.venv/|" deploy/systemd/regretd.service >"$scratch/regretd.service"
install -D -m 644 deploy/systemd/sasl.conf "$scratch/regretd.service.d/sasl.conf"
systemd-analyze verify --recursive-errors=no "$scratch/regretd.service"
systemd-analyze security --offline=yes --threshold=15 "$scratch/regretd.service" | tail -n 1

echo "== A running worker's metrics"
python -m tests.deploy.live_metrics >"$scratch/metrics.txt"
promtool check metrics <"$scratch/metrics.txt"

echo "All deployment checks passed."
