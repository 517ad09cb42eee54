# shellcheck shell=bash
# Sourced by the scripts, which then work in the checkout's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
. scripts/lib/packages.sh

step() { printf '\n== %s%s\n' "$*" "${CI:+ (at $SECONDS s)}"; }

# build PRESET [TARGET...]
build() {
  local preset=$1 jobs options=()
  shift
  if [[ ${OPSTAT_WERROR:-} ]]; then options+=(-DOPSTAT_WERROR=ON); fi
  # The tests of the other presets take their preloaded libraries from this one, or need none.
  if [[ ${OPSTAT_RENDERDOC:-} && $preset == default ]]; then options+=(-DOPSTAT_RENDERDOC=ON); fi
  # A compiler may take a gigabyte on gRPC's headers.
  jobs=$(awk -v cpus="$(nproc)" '/MemTotal/ { n = int($2 / 1e6); print (n < 1 ? 1 : n < cpus ? n : cpus) }' /proc/meminfo)
  cmake --preset "$preset" --log-level=WARNING "${options[@]}" >/dev/null
  cmake --build --preset "$preset" --parallel "$jobs" ${1:+--target "$@"}
}

# Debian's level 3 and Ubuntu's 4 let no ordinary user open a perf event.
kernel_refuses_me() {
  ((EUID != 0 && $(cat /proc/sys/kernel/perf_event_paranoid) > 2))
}
