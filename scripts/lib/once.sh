# shellcheck shell=bash disable=SC2154
# For the scripts that fill a folder of .cache, which they name in `root`.

# once FOLDER COMMAND...: makes the folder anew, unless this command has made it.
once() {
  local folder=$root/$1
  shift
  [[ $(cat "$folder/.made-by" 2>/dev/null) != "$*" ]] || return 0
  rm -rf "$folder"
  "$1" "$folder" "${@:2}"
  echo "$*" >"$folder/.made-by"
}

need_micromamba() {
  command -v micromamba >/dev/null && return
  echo "$1 micromamba on PATH: see https://mamba.readthedocs.io" >&2
  exit 1
}

from_conda() { micromamba create --quiet --yes --channel conda-forge --prefix "$@"; }

# debian_root FOLDER RELEASE PACKAGES
debian_root() {
  as_root mmdebstrap --quiet --variant=essential --dpkgopt=force-unsafe-io --include="$3" "$2" "$1"
  as_root chown -R "$(id -u):$(id -g)" "$1"
}
