#!/bin/sh
# Installs what check.sh needs. Run it as root on Debian, once .venv has the dev and local extras.
set -eu
cd "$(dirname "$0")/.."
export DEBIAN_FRONTEND=noninteractive

has() { command -v "$1" >/dev/null; }

if ! { has prometheus && has promtool && has systemd-analyze; }; then
    apt-get update -qq
fi

if ! has systemd-analyze; then
    apt-get install -qq --no-install-recommends systemd
fi

if ! { has prometheus && has promtool; }; then
    # Only the programs are unpacked: installing the package would start a server on every interface.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    chown _apt "$scratch"
    (cd "$scratch" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb .)
    install "$scratch/usr/bin/prometheus" "$scratch/usr/bin/promtool" /usr/local/bin
fi

if ! { has .checkers_cache/bin/docker-compose && has .checkers_cache/bin/kustomize; }; then
    .venv/bin/python - <<'PYTHON'
import asyncio

import rattler


async def install() -> None:
    wanted = ["docker-compose 5.*", "kustomize 5.*"]
    packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, ".checkers_cache", show_progress=False)


asyncio.run(install())
PYTHON
fi
