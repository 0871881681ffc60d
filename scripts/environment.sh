# Sourced by the other scripts. `prepare [dev|ci]` makes .venv on first use, and again when pyproject.toml changes.
root=$(CDPATH= cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

prepare() {
  local extra=${1:-} python=${PYTHON:-python3}
  local stamp=$venv/installed-${extra:-base} wanted each
  # A virtual environment holds absolute paths, so one that was moved is made again.
  wanted="$root $(cksum <"$root/pyproject.toml")"
  if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then return; fi

  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "codelet-test needs Python 3.11 or later: install it, or name it in \$PYTHON" >&2
    exit 2
  fi
  echo "Setting up $venv" >&2
  if ! "$python" -m venv "$venv" >&2 ||
    ! "$venv/bin/python" -m pip install --quiet --no-compile --editable "$root${extra:+[$extra]}" >&2; then
    echo "codelet-test: error: $venv could not be set up; it needs Python's venv module and a package index" >&2
    exit 2 # Not 1, which says that a test failed.
  fi
  # On all cores, where pip would use one. A package may ship files that are not meant to compile.
  # Of the large packages that only tests use, little is ever imported.
  local skipped='site-packages/(.*/tests|mypyc?|pip|setuptools|playwright|dask'
  skipped+='|torch|torchgen|functorch|sympy|networkx|fsspec|triton|jax|jaxlib|numba|llvmlite)/'
  "$venv/bin/python" -W ignore -m compileall -qq -j 0 -x "$skipped" "$venv/lib" "$root/codelet_test" >&2 || true
  # Each of these has all that those before it have.
  for each in base dev ci; do
    echo "$wanted" >"$venv/installed-$each"
    if [[ $each == "${extra:-base}" ]]; then break; fi
  done
}
