# Sourced by the other scripts. `set_up EXTRAS` makes .venv match pyproject.toml.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            command -v "$name"
            return
        fi
    done
    echo "Mechanician needs Python 3.11 or newer. Install it, then run this again." >&2
    return 1
}

# install_into VENV PIP_ARGUMENTS...
install_into() {
    local target=$1 python
    shift
    if command -v uv >/dev/null; then
        [ -x "$target/bin/python" ] || uv venv --quiet --clear --no-project --python '>=3.11' "$target"
        uv pip install --quiet --compile-bytecode --python "$target/bin/python" "$@"
    else
        if ! "$target/bin/python" -m pip --version >/dev/null 2>&1; then
            python=$(find_python)
            "$python" -m venv --clear "$target"
        fi
        "$target/bin/python" -m pip install --quiet "$@"
    fi
}

set_up() {
    local stamp=$venv/installed-$1 wanted
    wanted="$root $(<"$root/pyproject.toml")"
    if [ -x "$venv/bin/python" ] && [ -f "$stamp" ] && [ "$(<"$stamp")" = "$wanted" ]; then
        return
    fi
    echo "Installing Mechanician into $venv. This happens once and takes about a minute." >&2
    # An environment cannot be moved, so one from another place starts afresh.
    if [ -f "$venv/place" ] && [ "$(<"$venv/place")" != "$root" ]; then
        rm -rf "$venv"
    fi
    install_into "$venv" --editable "$root[$1]" >&2 </dev/null
    "$venv/bin/python" -m compileall -q -x /template/ "$root/mechanician" >&2
    printf %s "$root" >"$venv/place"
    printf %s "$wanted" | tee "$venv/installed-all" >"$stamp"
}
