#!/usr/bin/env bash
# Runs `mechanician --tools weather ARGS`, installing it on first use.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up all
exec "$venv/bin/mechanician" --tools weather "$@"
