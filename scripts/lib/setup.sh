# shellcheck shell=bash
# Installs what is missing, and builds. What a site provides through modules is used as it is.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# shellcheck disable=SC2034 # for the scripts that source this
build=${BUILD:-$root/build}
jobs=${JOBS:-$(nproc)}
if [[ ! ${JOBS-} ]] && ((jobs > 8)); then jobs=8; fi # a login node is shared
missing=()

# Usage: need PACKAGE PROBE...    Notes the Debian package as missing if the probe fails.
need() { "${@:2}" &>/dev/null || missing+=("$1"); }

have_header() { "${CC:-cc}" -E -include "$1" -x c /dev/null; }
have_package() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1") == installed ]]; }
have_parallel_hdf5() { have h5pcc || [[ ${HDF5_ROOT-}${HDF5_DIR-} ]]; }
have_python_headers() {
  python3 -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
}

need_for_program() {
  need gcc have "${CC:-cc}"
  need libc6-dev have_header stdio.h
  need make have make
  need cmake have cmake
  need libopenmpi-dev have mpicc
  need openmpi-bin have mpiexec
  need libhdf5-openmpi-dev have_parallel_hdf5
  need libarchive-dev have_header archive.h
  need zlib1g-dev have_header zlib.h
  need libjansson-dev have_header jansson.h
  need libutf8proc-dev have_header utf8proc.h
}

need_for_python() {
  need python3-venv python3 -c 'import ensurepip'
  need python3-dev have_python_headers
  need ca-certificates test -d /etc/ssl/certs
}

need_for_tests() {
  need_for_program
  need libcmocka-dev have_header cmocka.h
  need iproute2 test -x /sbin/ip -o -x /bin/ip
  need_for_python
}

need_for_all_tests() {
  need_for_tests
  need git have git
  local package
  for package in munge slurm-client slurmctld slurmd; do need $package have_package $package; done
}

# sudo is tried only by those who are likely to have it, because a cluster reports the others.
can_be_root() {
  ((EUID == 0)) || { have sudo && { [[ " $(id -Gn) " =~ \ (sudo|admin)\  ]] || sudo -n true; }; }
} 2>/dev/null

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Without the means to install, it goes on: CMake looks in more places than the probes do, and names
# what it really lacks.
install_missing() {
  ((${#missing[@]})) || return 0
  if have apt-get && can_be_root; then
    say "installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    as_root "${apt[@]}" update || say "some package lists are out of date"
    as_root "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
  else
    say "can't install packages here, and saw no sign of these (by Debian's names): ${missing[*]}"
    have cmake || fail "cmake is missing: load its module, or run: pip install --user cmake"
    say "trying with what is there; modules may provide the rest"
  fi
  missing=()
}

# Usage: install_in VENV PIP_OPTIONS...
install_in() {
  "$1/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check "${@:2}"
}

# Usage: use_python REQUIREMENTS...
# Puts a virtual environment with these on PATH. It is kept in the user's cache, for all checkouts.
use_python() {
  have python3 || return
  local venv file
  venv=$cache/$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  "$venv/bin/python" -c 'import pip' 2>/dev/null || python3 -m venv --clear "$venv" || return
  for file; do
    say "installing what is missing of ${file#"$root"/} in $venv"
    install_in "$venv" --requirement "$file" || return
  done
  export PATH=$venv/bin:$PATH
}

# Usage: use_layer NAME
# Names in SHARDEAL_NAME_PYTHON an interpreter with tests/requirements-NAME.txt, and behind those the
# packages of use_python. MACE, NequIP and fairchem can't share one e3nn, but they can share one torch.
# The file's first package comes without what it asks for, which is much, and may be another torch.
use_layer() {
  local layer=$cache/$1 file=$root/tests/requirements-$1.txt packages
  local site='import site; print(site.getsitepackages()[0])' wanted
  wanted=$(python3 -c "$site" && cat "$file") || return
  if [[ ! -f $layer/installed || $(<"$layer/installed") != "$wanted" ]]; then
    say "installing ${file#"$root"/} in $layer"
    mapfile -t packages < <(grep -o '^[^# ]*' "$file")
    python3 -m venv --clear --without-pip "$layer" &&
      python3 -c "$site" >"$("$layer/bin/python" -c "$site")/shared.pth" &&
      install_in "$layer" --no-compile "${packages[@]:1}" &&
      install_in "$layer" --no-compile --no-deps "${packages[0]}" || return
    echo "$wanted" >"$layer/installed"
  fi
  export "SHARDEAL_${1^^}_PYTHON=$layer/bin/python"
}

# Usage: conda_do WORDS...    Runs whichever of conda's kin is there, and names it in `conda`.
conda_do() {
  conda=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "this needs micromamba, mamba or conda on PATH: install Miniforge"
  "$conda" "$@" --quiet --yes
}

# Usage: configure FOLDER CMAKE_OPTIONS...    Those in CMAKE_ARGS follow.
configure() {
  local more
  read -ra more <<<"${CMAKE_ARGS-}"
  say "building in $1"
  if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  cmake -S "$root" -B "$@" "${more[@]}" --log-level=WARNING >/dev/null
}

# Usage: compile FOLDER [--target NAME]
compile() { CMAKE_BUILD_PARALLEL_LEVEL=$jobs cmake --build "$@"; }

# Usage: run_tests FOLDER CTEST_OPTIONS...
run_tests() { ctest --parallel "$jobs" --output-on-failure --no-tests=error --test-dir "$@"; }

# CTest counts files. This lists the cases inside them that were skipped, with the reasons.
list_skipped_cases() { grep -ah '^SKIPPED' "$1/Testing/Temporary/LastTest.log" || true; }
