#!/usr/bin/env bash
# Installs a built wheel, then the last commit by git URL, and holds the README's conversation
# with each outside the checkout. It downloads the local model if need be.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up all,dev
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

"$venv/bin/hatchling" build --target wheel --directory "$scratch" >/dev/null
for source in "$scratch"/*.whl "git+file://$root"; do
    install_into "$scratch/venv" "$source"
    TESTED_COMMAND=$scratch/venv/bin/mechanician \
        "$venv/bin/pytest" --quiet -m live tests/local/test_live.py -k later_chat
    rm -rf "$scratch/venv"
done
