# shellcheck shell=bash
# The Debian packages that the scripts need, and the way to install them. Sourced, not run.
#
#   source scripts/lib/packages.sh
#   install_packages "${build_packages[@]}" wrk
#
# An entry is PACKAGE, or PACKAGE=PROGRAM where any PROGRAM on PATH will do in its place.

# shellcheck disable=SC2034 # The scripts that source this file use the lists.
{
  build_packages=(
    'g++=c++' cmake=cmake ninja-build=ninja pkg-config=pkg-config ca-certificates libboost-dev
    libbrotli-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libidn2-dev libnghttp2-dev
    libseccomp-dev libsimdjson-dev libssl-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
    libre2-dev zlib1g-dev
  )
  node_packages=(nodejs=node npm=npm)
  unit_test_packages=(libgmock-dev libgtest-dev librapidcheck-dev)
  test_packages=(
    "${unit_test_packages[@]}" "${node_packages[@]}"
    fish=fish mandoc=mandoc zsh=zsh
    gnutls-bin=certtool python3-pip python3-websocket wget=wget
    python3-boto3 python3-google-auth python3-requests
    python3-aiohttp python3-hatchling python3-pytest python3-pytest-random-order python3-pytest-xdist
    python3-websockets
    bsdutils=script bubblewrap=bwrap python3=python3 chromium=chromium gh=gh golang-go=go maven=mvn
    openssh-client=ssh
    curl=curl git=git haproxy=haproxy iproute2=ip nginx=nginx openssl=openssl prometheus=promtool
    tmux=tmux
  )
  bench_packages=(
    "${node_packages[@]}" curl=curl git=git nginx=nginx wrk=wrk openssl=openssl python3-pytest
    python3-requests
  )
  lint_packages=(
    clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck git=git
    "${node_packages[@]}"
  )
  # The compiler with the sanitizers' and libFuzzer's run-time libraries, and their symbolizer.
  clang_packages=(clang=clang++ libclang-rt-dev llvm=llvm-symbolizer)
}

# Debian puts servers here, and leaves it out of an ordinary user's PATH.
PATH=$PATH:/usr/sbin

# Debian 12's plain libboost-dev is 1.74, which is too old.
package_name() {
  local name=${1%%=*}
  if [[ $name == libboost-dev ]] && grep -qs '^VERSION_CODENAME=bookworm$' /etc/os-release; then
    name=libboost1.81-dev
  fi
  echo "$name"
}

is_installed() {
  if [[ $1 == *=* ]]; then
    command -v "${1#*=}" >/dev/null
  else
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$(package_name "$1")" 2>/dev/null) == installed ]]
  fi
}

# Runs as root. A package must not start its service, and policy-rc.d is Debian's way to say so.
apt_install() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
  fi
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq || echo "Going on with the package lists that are here."
  apt-get install -y -qq --no-install-recommends "$@" || exit
  # The tests want these packages' programs, not their services at the next boot.
  for name in "$@"; do
    if [[ $name =~ ^(haproxy|nginx|prometheus|squid) ]] && command -v systemctl >/dev/null; then
      systemctl disable --quiet "${BASH_REMATCH[1]}" || true
    fi
  done
)

# Installs those of the entries that are missing. Neither reads stdin nor writes stdout.
install_packages() {
  local entry missing=()
  for entry in "$@"; do
    is_installed "$entry" || missing+=("$(package_name "$entry")")
  done
  ((${#missing[@]} > 0)) || return 0

  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. If the build fails, install your system's equivalents of these" \
      "Debian packages: ${missing[*]}"
  elif ((EUID == 0)); then
    echo "Installing ${missing[*]}"
    apt_install "${missing[@]}"
  elif command -v sudo >/dev/null; then
    echo "Installing through sudo: ${missing[*]}"
    sudo bash -c "$(declare -f apt_install); apt_install \"\$@\"" apt_install "${missing[@]}"
  else
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
    return 1
  fi
} </dev/null >&2

# Installs the pinned npm packages of the given folder, unless they are there already.
install_node_modules() {
  local stamp=$1/node_modules/.installed-lock.json
  cmp -s "$1/package-lock.json" "$stamp" && return
  (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund) && cp "$1/package-lock.json" "$stamp"
} </dev/null >&2
