#!/usr/bin/env bash
# Lints, type-checks and tests. It needs no key and downloads no model.
#   --live        also run the tests that download and use real models
#   --arango URL  run the store's tests on a real ArangoDB server, as $ARANGO_USERNAME
# Other arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up all,dev
cd "$root"
export PATH=$venv/bin:$PATH

live=false
while [ $# -gt 0 ]; do
    case $1 in
        --live) live=true; shift ;;
        --arango)
            export ARANGO_TEST_URL=${2:?Give the server: --arango http://127.0.0.1:8529}
            export ARANGO_TEST_USERNAME=${ARANGO_USERNAME:-root}
            export ARANGO_TEST_PASSWORD=${ARANGO_PASSWORD:-}
            shift 2 ;;
        *) break ;;
    esac
done

ruff check --quiet .
ruff format --quiet --check .
lint-imports --no-logo >"$venv/imports.log" || { cat "$venv/imports.log"; exit 1; }
mypy
pytest --quiet --numprocesses 4 --dist worksteal "$@"
if $live; then
    pytest --quiet -m live
fi
