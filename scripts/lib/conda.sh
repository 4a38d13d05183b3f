# shellcheck shell=bash
# Libraries and compilers from conda-forge, for the scripts that need them. Sourced, not run.

require_micromamba() {
  command -v micromamba >/dev/null && return
  echo "This needs micromamba on PATH, to install libraries from conda-forge:" \
    "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
  return 1
}

# The packages that these files list, one on each line.
pinned_packages() { grep -hvE '^(#|$)' "$@"; }

# install_pinned PREFIX [MICROMAMBA_OPTION...] PACKAGE...
# Makes PREFIX hold exactly these packages, unless it does already.
install_pinned() {
  local prefix=$1 stamp=$1/.pinned
  shift
  [[ -e $stamp && $(<"$stamp") == "$*" ]] && return
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    --no-deps "$@"
  echo "$*" >"$stamp"
} </dev/null >&2

# install_listed PREFIX FILE
# Makes PREFIX hold the packages that FILE lists and what they need, unless it does already.
install_listed() {
  cmp -s "$2" "$1/.pinned" && return
  require_micromamba || return
  rm -rf "$1"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
    --file "$2" && cp "$2" "$1/.pinned"
} </dev/null >&2

# Python with its linters, and with SDKs that Debian lacks, for tests that are skipped without them.
python_tools=$(realpath -m "$(dirname "${BASH_SOURCE[0]}")/../../build-python")

install_python_tools() { install_listed "$python_tools" "$(dirname "$python_tools")/tests/python-tools.txt"; }
