#!/bin/sh
# numba will not even read a cache that it cannot write to, so the image's kernels are copied to where it can.
set -eu
cp -R "$(dirname "$0")/../kernels/." "$NUMBA_CACHE_DIR"
exec "$@"
