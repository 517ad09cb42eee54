# shellcheck shell=bash disable=SC2034
# What the scripts install, by the names of Debian and Ubuntu.

# Linked into opstat, its examples and its benchmarks. The emulated machine gets these too.
LIBRARIES=(libgrpc++-dev libprotobuf-dev libspdlog-dev libfmt-dev libpfm4-dev libsystemd-dev
  libcap-dev libdw-dev libutf8proc-dev libexpected-dev libcli11-dev nlohmann-json3-dev libdnnl-dev
  libzstd-dev libssl-dev libtomlplusplus-dev prometheus-cpp-dev libncurses-dev libabsl-dev
  valgrind libzydis-dev)
BUILD_TOOLS=(g++ cmake ninja-build pkg-config protobuf-compiler protobuf-compiler-grpc)
PACKAGING_TOOLS=(dpkg-dev file)
TEST_LIBRARIES=(libpapi-dev catch2)
TEST_TOOLS=(python3-pytest util-linux openssl locales tmux)
CLANG=(clang libclang-rt-dev)
X86_GUEST_TOOLS=(qemu-system-x86 busybox-static systemd cpio make libelf1 python3-pytest)
SLOW_TEST_TOOLS=("${CLANG[@]}" "${PACKAGING_TOOLS[@]}" "${X86_GUEST_TOOLS[@]}"
  clang-format clang-tidy libomp-dev lld shellcheck
  python3-venv python3-protobuf git man-db qemu-system-arm g++-aarch64-linux-gnu mmdebstrap cpio
  libtbb-dev libpthreadpool-dev libeigen3-dev
  librenderdoc-dev renderdoccmd mesa-vulkan-drivers libvulkan-dev glslang-tools
  libarmnn-dev libarmnn-cpuref-backend22 chromium)

os_release() { (. /etc/os-release && echo "${!1:-}"); }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need what they call: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Abbrev}\n' "$package" 2>/dev/null | grep -q '^.i' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  # A source that has nothing to do with us may be down. Then the install says what is missing.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Names that differ between releases.
if apt-cache show libcatch2-dev >/dev/null 2>&1; then TEST_LIBRARIES+=(libcatch2-dev); fi
if ! perf --version >/dev/null 2>&1; then
  if [[ $(os_release ID) == ubuntu ]]; then
    TEST_TOOLS+=("linux-tools-$(uname -r)")
  else
    TEST_TOOLS+=(linux-perf)
  fi
fi
