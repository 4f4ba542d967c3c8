#!/usr/bin/env bash
# Installs the peers under .bench, then times everything against one scripted loopback server.
# Arguments go to benchmarks/peers.py; try --help.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
set_up all,dev
peers=$root/.bench

[ -x "$peers/llm/bin/llm" ] || install_into "$peers/llm" llm
[ -x "$peers/sgpt/bin/sgpt" ] || install_into "$peers/sgpt" shell-gpt click
if [ ! -x "$peers/aichat/bin/aichat" ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$peers/aichat" --channel conda-forge aichat ||
        echo "aichat could not be installed, so it is left out." >&2
fi

"$venv/bin/python" -m compileall -q -x /template/ "$root/mechanician"
export PYTHONPATH=$root/tests PATH=$venv/bin:$peers/llm/bin:$peers/sgpt/bin:$peers/aichat/bin:$PATH
python "$root/benchmarks/peers.py" "$@"
python "$root/benchmarks/scale.py"
