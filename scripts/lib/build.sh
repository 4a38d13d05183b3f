# shellcheck shell=bash
# Configuring and building, for the scripts. Sourced, not run.

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# shellcheck source=scripts/lib/packages.sh
source "$source_dir/scripts/lib/packages.sh"

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1 generator=()
  shift
  # A folder keeps the generator that it was made with.
  if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then
    generator=(-G Ninja)
  fi
  cmake -S "$source_dir" -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
} </dev/null >&2

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  # One job a core: Ninja's default of two more can exhaust a small machine's memory.
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${1:+--target "$@"}
} </dev/null >&2
