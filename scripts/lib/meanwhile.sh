# shellcheck shell=bash
# Jobs in the background, on the CPU time that the tests leave over.

declare -A job_of=() log_of=()
end_jobs() {
  for name in "${!job_of[@]}"; do
    kill -- "-${job_of[$name]}" || true
    rm "${log_of[$name]}"
  done
}
trap end_jobs EXIT

# meanwhile NAME COMMAND...
meanwhile() {
  log_of[$1]=$(mktemp)
  set -m # for a process group of its own
  {
    chrt --idle --pid 0 "$BASHPID"
    "${@:2}"
  } >"${log_of[$1]}" 2>&1 </dev/null &
  job_of[$1]=$!
  set +m
}

# await NAME: prints its output, and has its status.
await() {
  local status=0
  wait "${job_of[$1]}" || status=$?
  unset "job_of[$1]"
  cat "${log_of[$1]}"
  rm "${log_of[$1]}"
  return "$status"
}
