# shellcheck shell=bash
# What every script needs: the checkout's root, the user's cache, and ways to speak and to give up.

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/shardeal

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$@" && exit 1; }
skip() { say "$@" && exit 77; } # CTest reports this status as skipped
have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script, and exits with the given status.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&"$(($1 == 0 ? 1 : 2))"
  exit "$1"
}

# Exports the MPI settings of the tests. Those that the caller has set stay.
use_test_environment() {
  local name value
  while IFS='=' read -r name value; do
    export "$name=${!name-$value}"
  done < <(grep '^[A-Z]' "$root/tests/environment")
}
