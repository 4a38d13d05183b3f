# shellcheck shell=bash
# ctest calls a program passed though it skipped some of its tests. Sourced, not run.

# list_skips FOLDER
# Prints "TEST: REASON" for each test that the last run in that build folder skipped.
list_skips() {
  awk '
    /^ *ok [0-9]+ - .* # SKIP/ { sub(/^ *ok [0-9]+ - /, ""); sub(/ # SKIP ?/, ": "); print }
    /^[^ ]+:[0-9]+: Skipped$/ { place = $1; sub(/.*\//, "", place); getline; print place, $0 }
  ' "$1/Testing/Temporary/LastTest.log"
}
