# shellcheck shell=bash disable=SC2154 # build.sh sets source_dir.
# The packages for Node and Python that bring the portable program. Sourced after build.sh, not run.
# Each takes the archive and a folder, builds in FOLDER/source, and prints the package's path.

# unpack_program ARCHIVE TO
unpack_program() {
  mkdir "$2"
  tar --extract --file "$1" --directory "$2" --strip-components=1
}

pack_npm() {
  local package=$source_dir/client/node
  install_packages "${node_packages[@]}"
  install_node_modules "$package"
  "$package/node_modules/.bin/tsc" --project "$package" --outDir "$2/source/dist" >&2
  cp "$package"/{package.json,README.md} "$source_dir/LICENSE" "$2/source"
  unpack_program "$1" "$2/source/program"
  echo "$2/$(cd "$2" && npm pack --silent --ignore-scripts --offline ./source)"
}

pack_wheel() {
  install_packages python3-hatchling
  cp -r "$source_dir"/client/python/{pyproject.toml,hatch_build.py,README.md,src} \
    "$source_dir/LICENSE" "$2/source"
  unpack_program "$1" "$2/source/src/pytest_exec_server/program"
  # Or git's rules for the build folder would leave everything out.
  echo __pycache__ >"$2/source/.gitignore"
  (cd "$2/source" && /usr/bin/python3 -m hatchling build --target wheel --directory "$2") >&2
  chmod 644 "$2"/*.whl
  echo "$2"/*.whl
}
