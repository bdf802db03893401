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
docker-compose --file deploy/compose.yaml --profile http config --quiet

echo "== Kubernetes"
kustomize build deploy/kubernetes >"$scratch/manifests.yaml"
kubernetes-validate --strict "$scratch/manifests.yaml"

echo "== systemd"
# It wants a unit's programs to exist, so these copies run those in .venv.
for unit in regretd.service regretd-serve.service; do
    sed "s|/opt/regretd/|$PWD/.venv/|" "deploy/systemd/$unit" >"$scratch/$unit"
    install -D -m 644 deploy/systemd/sasl.conf "$scratch/$unit.d/sasl.conf"
    systemd-analyze verify --recursive-errors=no "$scratch/$unit"
    systemd-analyze security --offline=yes --threshold=15 "$scratch/$unit" | tail -n 1
done

echo "== A running worker's metrics"
python -m tests.deploy.live_metrics >"$scratch/metrics.txt"
promtool check metrics <"$scratch/metrics.txt"

echo "All deployment checks passed."
