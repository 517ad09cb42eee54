# shellcheck shell=bash
# One job in the background, on the CPU time that the tests leave over.

meanwhile() {
  job_log=$(mktemp)
  set -m # for a process group of its own
  {
    chrt --idle --pid 0 "$BASHPID"
    "$@"
  } >"$job_log" 2>&1 </dev/null &
  job=$!
  set +m
  trap 'kill -- "-$job"; rm "$job_log"' EXIT
}

# Prints its output, and has its status.
await() {
  local status=0
  wait "$job" || status=$?
  trap - EXIT
  cat "$job_log"
  rm "$job_log"
  return "$status"
}
