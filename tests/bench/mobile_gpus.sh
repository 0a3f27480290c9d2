#!/usr/bin/env bash
# Unpacks Mesa's drivers for Adreno and Mali in a folder, and builds shader_statistics.c for them.
# Debian builds those drivers only for arm64, so they run under qemu. Nothing is installed.
set -euo pipefail
root=$(readlink -m "$1")
state=$root/apt
packages=(
  mesa-vulkan-drivers/bookworm-backports mesa-drm-shim/bookworm-backports libdrm2/bookworm-backports
  libc6 libgcc-s1 libstdc++6 libvulkan1 libexpat1 zlib1g libzstd1 libudev1 libffi8 libbsd0 libmd0
  libwayland-client0 libx11-xcb1 libxcb1 libxcb-dri3-0 libxcb-present0 libxcb-randr0 libxcb-shm0
  libxcb-sync1 libxcb-xfixes0 libxshmfence1 libxau6 libxdmcp6 libelf1 libllvm15 libedit2 libz3-4
  libtinfo6 libxml2 libicu72 liblzma5
)

if [[ ! -e $root/ready ]]; then
  mkdir -p "$state/lists/partial" "$state/none"
  touch "$state/status"
  key=/usr/share/keyrings/debian-archive-keyring.gpg
  for suite in bookworm bookworm-backports; do
    echo "deb [signed-by=$key] http://deb.debian.org/debian $suite main"
  done >"$state/sources.list"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none")
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" download "${packages[@]}")
  for package in "$state"/*.deb; do dpkg -x "$package" "$root"; done
  rm -rf "$state"
  touch "$root/ready"
fi

mkdir -p "$root/headers"
for name in vk_video vulkan; do ln -sfn "/usr/include/$name" "$root/headers/$name"; done
aarch64-linux-gnu-gcc -O1 -Wall -Wextra -Werror -I"$root/headers" \
  "$(dirname "$0")/shader_statistics.c" "$root/usr/lib/aarch64-linux-gnu/libvulkan.so.1" \
  -o "$root/shader_statistics"
