#!/usr/bin/env bash
# The import contracts, and strict mypy on the source. Neither can follow setup.cfg's package_dir, so they check a
# copy laid out as installed.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
layout=$(mktemp -d)
trap 'rm -rf "$layout"' EXIT
cp -rp grmp scripts "$layout"
cp -rp models conf "$layout/grmp"
cd "$layout"
PYTHONPATH=. "$root/.venv/bin/lint-imports" "$root/setup.cfg" --no-cache --no-logo
"$root/.venv/bin/mypy" --config-file "$root/setup.cfg" --cache-dir "$root/.mypy_cache" grmp scripts/*.py
