# Finds what each part needs, names everything that is missing at once, and sets build_program and
# build_tests.

# Makes the target NAME::NAME for a library of one header and one file, or appends to `missing`.
function(shardeal_find_library name header library packages)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ENV CPATH)
  find_library(${name}_LIBRARY ${library} HINTS ENV LIBRARY_PATH)
  mark_as_advanced(${name}_INCLUDE_DIR ${name}_LIBRARY)
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    set(missing ${missing} "lib${library} (${packages})" PARENT_SCOPE)
  elseif(NOT TARGET ${name}::${name})
    add_library(${name}::${name} UNKNOWN IMPORTED)
    set_target_properties(${name}::${name} PROPERTIES
                          IMPORTED_LOCATION ${${name}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  endif()
endfunction()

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

set(missing)
find_package(Threads REQUIRED)
find_package(MPI 3.0 COMPONENTS C)
if(NOT MPI_C_FOUND)
  list(APPEND missing "MPI 3 or later, with mpicc on PATH (libopenmpi-dev and openmpi-bin)")
endif()
find_package(OpenMP COMPONENTS C)
if(NOT OpenMP_C_FOUND)
  list(APPEND missing "OpenMP for ${CMAKE_C_COMPILER} (for clang: libomp-dev)")
endif()
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 1.10.3 COMPONENTS C)
if(HDF5_FOUND) # HDF5_IS_PARALLEL is wrong for HDF5 2, so ask the header
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${HDF5_INCLUDE_DIRS})
  check_symbol_exists(H5_HAVE_PARALLEL H5pubconf.h SHARDEAL_HDF5_IS_PARALLEL)
  unset(CMAKE_REQUIRED_INCLUDES)
endif()
if(NOT HDF5_FOUND)
  list(APPEND missing "parallel HDF5 1.10.3 or later (libhdf5-openmpi-dev, or set HDF5_ROOT)")
elseif(NOT SHARDEAL_HDF5_IS_PARALLEL)
  list(JOIN HDF5_INCLUDE_DIRS " " found_in)
  list(APPEND missing "parallel HDF5 (libhdf5-openmpi-dev, or set HDF5_ROOT in a new build folder)"
                      "  the HDF5 in ${found_in} is serial")
endif()
if(HDF5_FOUND AND NOT TARGET hdf5::hdf5) # HDF5's own package names its targets differently
  add_library(hdf5::hdf5 INTERFACE IMPORTED)
  target_link_libraries(hdf5::hdf5 INTERFACE HDF5::HDF5)
endif()
shardeal_decide(build_library "the library" ON)

set(missing)
if(SHARDEAL_PROGRAM)
  shardeal_find_library(LibArchive archive.h archive libarchive-dev)
  shardeal_find_library(ZLIB zlib.h z zlib1g-dev)
  shardeal_find_library(Jansson jansson.h jansson libjansson-dev)
  shardeal_find_library(Csv csv.h csv libcsv-dev)
  shardeal_find_library(Utf8proc utf8proc.h utf8proc libutf8proc-dev)
  # conda and Spack install GNU's iconv with libarchive, and its header hides the C library's.
  find_library(Iconv_LIBRARY iconv HINTS ENV LIBRARY_PATH)
  mark_as_advanced(Iconv_LIBRARY)
  if(Iconv_LIBRARY AND TARGET LibArchive::LibArchive)
    target_link_libraries(LibArchive::LibArchive INTERFACE ${Iconv_LIBRARY})
  endif()
endif()
shardeal_decide(build_program "the shardeal program" "${SHARDEAL_PROGRAM}"
                "-DSHARDEAL_PROGRAM=OFF builds the library without it.")

set(missing)
if(SHARDEAL_TESTS)
  shardeal_find_library(Cmocka cmocka.h cmocka libcmocka-dev)
  if(NOT MPIEXEC_EXECUTABLE)
    list(APPEND missing "mpiexec (openmpi-bin)")
  endif()
endif()
shardeal_decide(build_tests "the tests" "${SHARDEAL_TESTS}"
                "-DSHARDEAL_TESTS=OFF builds the rest without them.")
