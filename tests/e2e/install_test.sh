#!/usr/bin/env bash
# Installs tiletune outside the checkout, and uses it there.
#   install_test.sh packages|agent|clone SOURCE BUILD
set -euo pipefail
kind=$1 source=$2 build=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset TILETUNE_DB TILETUNE_AGENTS
set -x

# The words that bash would offer after these.
completions() (
  set +ex
  # shellcheck source=deploy/completion.bash
  source "$1/share/bash-completion/completions/tiletune"
  COMP_WORDS=("$1/bin/tiletune" "${@:2}")
  COMP_CWORD=$(($# - 1))
  _tiletune
  echo "${COMPREPLY[*]}"
)

use() (
  prefix=$1
  cd "$(mktemp -d -p "$work")"
  workload=packed_dense:m=1/8,n=96,k=80,epilogue=bias
  "$prefix/bin/tiletune" tune $workload --any-m --trials 1 --total-time 1s
  cp "$prefix"/share/doc/tiletune/examples/cmake/* .
  "$prefix/bin/tiletune" export $workload --any-m --require-tuned --name layer -o layer
  cat >>CMakeLists.txt <<EOF
find_package(tiletune 0.1 REQUIRED)
add_executable(on_gpu "$prefix/share/doc/tiletune/examples/vulkan.c")
target_link_libraries(on_gpu PRIVATE tiletune::runtime)
EOF
  cmake -B build -G Ninja "-DCMAKE_PREFIX_PATH=$prefix"
  cmake --build build
  [[ $(build/app) == right ]]

  "$prefix/bin/tiletune" export packed_dense:m=8,n=96,k=80,epilogue=bias --device vulkan --name g -o g
  build/on_gpu g/g.ttpkg
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs tiletune)
  cc "$prefix/share/doc/tiletune/examples/vulkan.c" "${flags[@]}"
  LD_LIBRARY_PATH=$prefix/lib ./a.out g/g.ttpkg

  protoc "-I$prefix/share/tiletune/proto" -o agent.set agent.proto
  flatc --cpp "$prefix/share/tiletune/proto/job.fbs"
  [[ $(completions "$prefix" ex) == export ]]
  [[ $(completions "$prefix" db pr) == prune ]]
  [[ $(completions "$prefix" db prune --dr) == --dry-run ]]
  [[ $(completions "$prefix" export a.csv --abi linux-a) == "linux-aarch64 linux-armhf" ]]
  [[ -z $(completions "$prefix" tune --db "") ]]
)

case $kind in
  packages)
    cpack --config "$build/CPackConfig.cmake" -B "$work"
    [[ $(dpkg-deb --field tiletune_*.deb Depends) == *libllvm19*libsqlite3* ]]
    dpkg-deb --extract tiletune_*.deb deb
    mkdir tarball
    tar -xf tiletune-*.tar.gz -C tarball --strip-components=1
    diff --recursive deb/usr tarball
    use "$work/deb/usr"
    ;;
  agent)
    # An installed tuner sends an unpacked agent to a phone: here adb's stand-in, under qemu.
    cmake --install "$build" --prefix prefix
    cpack --config "$build/cross/aarch64/CPackConfig.cmake" -B "$work"
    mkdir -p prefix/lib/tiletune/agents
    tar -xf tiletune-agent-*-aarch64.tar.gz -C prefix/lib/tiletune/agents
    agent=$(echo "$work"/prefix/lib/tiletune/agents/*)
    mkdir phones
    ln -s "$source/tests/support/adb.py" phones/adb
    printf '8AB\tdevice\tarm64-v8a\tPixel 8\tcortex-a76\n' >phones/devices
    PHONES=$work/phones PATH=$work/phones:/usr/bin:/bin \
      prefix/bin/tiletune tune dense:m=4,n=8,k=8 --trials 1 --agent adb://8AB
    prefix/bin/tiletune export dense:m=4,n=8,k=8 --require-tuned --name x -o x
    grep '"abi": "android-arm64"' x/x.json
    read -ra flags < <(PKG_CONFIG_PATH=$agent/lib/pkgconfig pkg-config --cflags --libs tiletune)
    aarch64-linux-gnu-gcc "$source/docs/examples/vulkan.c" "${flags[@]}"
    ;;
  clone)
    # What is in the working tree, whether or not it has been committed.
    git init --quiet --bare origin.git
    git=(git --git-dir="$work/origin.git" --work-tree="$source" -c user.name=test -c user.email=)
    "${git[@]}" add --all
    "${git[@]}" commit --quiet --no-gpg-sign --no-verify --message "The working tree"
    git clone --quiet "file://$work/origin.git" clone
    (cd clone && cmake --preset default && cmake --build --preset default)
    cmake --install clone/build --prefix "$work/prefix"
    rm -rf clone
    use "$work/prefix"
    ;;
  *) exit 2 ;;
esac
