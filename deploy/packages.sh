# shellcheck shell=bash disable=SC2034
# The Debian packages that the project needs, and a function that installs the missing ones.

PRODUCT_PACKAGES=(
  g++ cmake ninja-build pkg-config
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libssl-dev
  clang-19 llvm-19-dev liblld-19-dev libzstd-dev zlib1g-dev
  glslang-dev glslang-tools spirv-tools libvulkan-dev libminizip-dev default-jdk-headless
  libflatbuffers-dev flatbuffers-compiler libxxhash-dev libseccomp-dev
  libspdlog-dev libfmt-dev libsqlite3-dev libcli11-dev nlohmann-json3-dev libeigen3-dev python3-pip
  libtomlplusplus-dev
)
PACKAGING_PACKAGES=(dpkg-dev file python3-venv)
TEST_PACKAGES=(
  catch2 qemu-user mesa-vulkan-drivers vulkan-validationlayers
  libnss-wrapper openssh-client openssh-server python3 chromium git "${PACKAGING_PACKAGES[@]}"
  python3-grpcio python3-numpy python3-protobuf python3-xxhash
  libonnx-dev libonnx-testdata
)
# For the device's architecture. These are unpacked in the build folder, and not installed.
AGENT_LIBRARIES=(
  libgrpc++-dev libgrpc-dev libprotobuf-dev libabsl-dev libc-ares-dev libre2-dev libssl-dev
  zlib1g-dev libseccomp-dev
)
SANITIZER_PACKAGES=(libclang-rt-19-dev lld-19 llvm-19)
LINT_PACKAGES=(clang-format-19 clang-22 clang-tidy-22 python3 python3-venv shellcheck)
BENCH_PACKAGES=(libxsmm-dev)

install_packages() {
  if ! command -v apt-get >/dev/null; then
    [[ -e build/build.ninja ]] ||
      echo "This system has no apt-get. Install its equivalents of: $*" >&2
    return
  fi

  local installed package missing=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  # One broken source fails the update, though the packages may be there to be had.
  "${apt[@]}" update >&2 </dev/null || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 </dev/null || {
    echo "The install failed. These are Debian 12's names for what is needed: ${missing[*]}" >&2
    return 1
  }
}

install_test_packages() {
  # The tests run an sshd of their own on loopback. Its package would start one for the network.
  if [[ ! -e /usr/sbin/sshd ]] && command -v apt-get >/dev/null; then
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    echo "Creating /etc/ssh/sshd_not_to_be_run, so that installing sshd starts no service" >&2
    "${as_root[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run || true
  fi
  install_packages "${PRODUCT_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
}

# install_python_tools FOLDER REQUIREMENTS: makes a virtual environment, unless it is up to date.
install_python_tools() {
  cmp -s "$2" "$1/requirements.txt" && return
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement "$2"
  cp "$2" "$1/requirements.txt"
}
