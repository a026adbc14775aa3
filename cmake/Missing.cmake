# What a build says when it lacks something, from the compiler on.

set(ways_out [[
Each of these routes brings everything, and docs/installing.md has the details:
  the wheel  scripts/wheel, on any Linux with conda; then pip install dist/*.whl, with no compiler
  conda      conda env create --file environment.yml; conda activate shardeal
  modules    module load gcc openmpi hdf5-parallel cmake, by your site's names
  Debian     apt install gcc make cmake python3-dev libopenmpi-dev libhdf5-openmpi-dev
               libjansson-dev libarchive-dev zlib1g-dev libutf8proc-dev]])

# Sets `result` to whether `part` is built, given its choice (ON, OFF or AUTO) and `missing`.
function(shardeal_decide result part choice)
  set(${result} OFF PARENT_SCOPE)
  list(JOIN missing "\n  " lines)
  string(CONCAT complaint "Can't build ${part}. Missing:\n  ${lines}\n"
         "Install these or load their modules, or name their folders in CMAKE_PREFIX_PATH. ${ARGN}")
  if(choice AND NOT missing)
    set(${result} ON PARENT_SCOPE)
  elseif(choice STREQUAL "AUTO")
    message(WARNING "${complaint}")
  elseif(choice)
    message(FATAL_ERROR "${complaint}")
  endif()
endfunction()

if(NOT DEFINED CMAKE_C_COMPILER)
  include(CheckLanguage)
  check_language(C)
  if(NOT CMAKE_C_COMPILER)
    set(missing "a C compiler that works (gcc and libc6-dev, or set CC)")
  endif()
  unset(CMAKE_C_COMPILER) # the check drops the arguments in CC, so enable_language looks again
  unset(CMAKE_C_COMPILER CACHE)
  shardeal_decide(has_compiler "shardeal" ON "${ways_out}")
endif()
