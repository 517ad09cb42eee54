# shellcheck shell=bash
_opstat() {
  local index
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]] && declare -F _command_offset >/dev/null; then
      _command_offset $((index + 1))
      return
    fi
  done
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _opstat opstat opstatd
