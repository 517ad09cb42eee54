# shellcheck shell=sh
# The rows of bench/run. Plain sh, because the emulated machine runs it too.

# A figure only counts if the events were available and the daemon took in every call.
counted() {
  unit=$1 label=$2 events=$3 mode=${4:-exact}
  shift $(($# < 4 ? $# : 4)) # what is left comes before the command
  report=$(mktemp)
  row=$("$@" opstat run --private --mode "$mode" -e "$events" --format json --report "$report" -- \
    bench-markers "$unit" "opstat, $label")
  if grep -q '"available": false' "$report"; then
    printf '%-42s skipped: it cannot be counted here\n' "opstat, $label"
  elif grep -q '"lost_calls": 0,' "$report"; then
    echo "$row"
  else
    echo "$row  (too low: calls were lost)"
  fi
  rm "$report"
}

rows() {
  OPSTAT_DIR=/nonexistent bench-markers "$1" "opstat, no daemon" --peers
  counted "$1" "sampled" task-clock,page-faults sampled
  counted "$1" "task-clock and page-faults" task-clock,page-faults
  counted "$1" "minor-faults, by read()" minor-faults
  counted "$1" "cycles and instructions" cycles,instructions
}
