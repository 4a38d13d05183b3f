# shellcheck shell=bash disable=SC2154 # build.sh sets source_dir.
# The archive that runs on any x86-64 Linux with glibc 2.28. Sourced after build.sh, not run.

# shellcheck source=scripts/lib/conda.sh
source "$source_dir/scripts/lib/conda.sh"

pins=$source_dir/deploy/portable
# conda writes the folder of an installation into its libraries, and OpenSSL loads configuration
# from there. Anyone might own the build folder's path on a user's machine, but only root owns this.
runtime_prefix=/opt/exec-server

# The benchmark's rows whose work tells the compiler which code is hot.
training_rows=small,mcp,tls,tls-h2,stream,buffered,upload,policy,mcp-rules,proxy-small,proxy-bulk

# compile_portable FOLDER COMPILER_FLAGS TARGET [CMAKE_OPTION...]
compile_portable() {
  local folder=$1 tools=$1/toolchain flags=$2 target=$3
  shift 3
  # No header or library of this machine may get in.
  local -x PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig:$tools/share/pkgconfig
  configure "$folder" -DCMAKE_BUILD_TYPE=Release -DEXEC_SERVER_BUILD_BENCH=ON \
    -DCMAKE_CXX_COMPILER="$tools/bin/x86_64-conda-linux-gnu-g++" -DCMAKE_PREFIX_PATH="$tools" \
    -DCMAKE_IGNORE_PREFIX_PATH='/;/usr;/usr/local' \
    -DCMAKE_CXX_FLAGS="-ffile-prefix-map=$source_dir=. -ffile-prefix-map=$folder=. $flags" \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,--as-needed,-O1,-rpath-link,$tools/lib" "$@"
  build "$folder" "$target"
}

# build_portable FOLDER [CMAKE_OPTION...]
# Builds twice: to take a profile, and with it.
build_portable() {
  local folder=$1 packages
  shift
  mapfile -t packages < <(pinned_packages "$pins"/{libcurl,libraries,toolchain}.txt)
  install_pinned "$folder/toolchain" "${packages[@]}"
  compile_portable "$folder" -fprofile-generate exec-server "$@"
  build "$folder" bench_load bench_tool
  find "$folder" -name '*.gcda' -delete
  "$source_dir/scripts/bench" --build "$folder" --train --ours-only --rounds 1 \
    --only "$training_rows" >/dev/null
  # Code that the rows never reach is optimised as usual, and threads may have raced for a counter.
  compile_portable "$folder" \
    '-fprofile-use -fprofile-partial-training -fprofile-correction -Wno-missing-profile' \
    exec_server_generated "$@"
}

# copy_libraries PROGRAM FROM TO
# Copies what PROGRAM loads, directly or not. What FROM lacks must be a part of glibc.
copy_libraries() {
  local name
  for name in $(patchelf --print-needed "$1"); do
    [[ -e $3/$name || $name =~ ^(ld-linux-x86-64|lib(c|dl|m|pthread|resolv|rt|util))\.so ]] && continue
    install -m 644 "$2/$name" "$3/$name"
    copy_libraries "$3/$name" "$2" "$3"
  done
}

# copy_notices PREFIX TO
# Copies the licence files of each package in PREFIX, and lists the packages.
copy_notices() {
  local record package
  mkdir -p "$2"
  printf '%s\n' 'The program uses these libraries as conda-forge built them. The recipe of each' \
    'package, at github.com/conda-forge, names its source. Those in lib/ can be replaced.' '' >"$2/README"
  for record in "$1"/conda-meta/*.json; do
    field() { sed -nE "s/^    \"$1\": \"(.*)\",?$/\1/p" "$record"; }
    package=$(field name)-$(field version)
    echo "$package (conda-forge build $(field build)): $(field license)" >>"$2/README"
    # GCC's libraries have theirs in the installation instead.
    [[ $package == libgcc-* || $package == libstdcxx-* ]] && continue
    cp -r "$(field extracted_package_dir)/info/licenses" "$2/$package"
  done
  cp -r "$1"/share/licenses/* "$2"
}

# pack_portable FOLDER
# Prints the archive's path.
pack_portable() {
  local folder=$1 tree=$1/package/exec-server packages archive
  local program=$tree/bin/exec-server strip=$1/toolchain/bin/x86_64-conda-linux-gnu-strip
  patchelf() { "$folder/toolchain/bin/patchelf" "$@"; }
  mapfile -t packages < <(pinned_packages "$pins"/{libcurl,libraries}.txt)
  install_pinned "$folder/runtime" --relocate-prefix "$runtime_prefix" "${packages[@]}"

  rm -rf "$folder/package"
  cmake --install "$folder" --component program --prefix "$tree" --strip >&2
  mkdir "$tree/lib"
  copy_libraries "$program" "$folder/runtime/lib" "$tree/lib"
  "$strip" --strip-unneeded "$tree"/lib/lib{stdc++,gcc_s}.so.*
  # The loader follows a symlink to the program before it expands $ORIGIN. An RPATH, unlike a
  # RUNPATH, also wins over the user's LD_LIBRARY_PATH.
  # shellcheck disable=SC2016
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$program"
  copy_notices "$folder/runtime" "$tree/share/doc/exec-server/notices"

  archive=$folder/package/exec-server-$("$program" --version | sed -n '1s/.* //p')-linux-x86_64.tar.gz
  tar --create --gzip --file "$archive" --directory "$folder/package" --sort=name \
    --owner=0 --group=0 --numeric-owner --mode=go-w exec-server
  echo "$archive"
}
