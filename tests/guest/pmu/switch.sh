#!/bin/sh
# `pmu [SWITCH=VALUE...]` in the guest: sets those switches of the driver, and resets the others.
set -e
cd /sys/module/driver/parameters
for each in counters=4 watchdog=0 interrupts=1 sampling=1 intel=0 held=0 percent=100 read_ns=0 \
  stale_page=0 offcore=1 "$@"; do
  [ -f "${each%=*}" ] || { echo "The PMU has no switch '${each%=*}'." >&2 && exit 2; }
  echo "${each#*=}" >"${each%=*}"
done
# The kernel's own watchdog has looked for a PMU before there was one, so this stands in for its file.
tr YN 10 <watchdog >/nmi_watchdog
