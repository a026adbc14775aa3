# Finds what each part needs, names everything that is missing at once, and sets build_program,
# build_tests, reader_libraries and reader_definitions.

# Makes the target NAME::NAME for a library of one header and one file, or appends to `missing`.
function(shardeal_find_library name header library packages)
  find_library(${name}_LIBRARY ${library} HINTS ENV LIBRARY_PATH)
  # Beside the library first, or conda's would get the system's header.
  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${folder}/../include ENV CPATH)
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
if(SHARDEAL_PROGRAM AND NOT SHARDEAL_PROGRAM STREQUAL "AUTO")
  shardeal_find_library(Jansson jansson.h jansson "libjansson-dev, unless SHARDEAL_PROGRAM is OFF")
endif()
shardeal_decide(build_library "shardeal" ON "${ways_out}")

if(SHARDEAL_PROGRAM)
  shardeal_find_library(Jansson jansson.h jansson libjansson-dev)
endif()
shardeal_decide(build_program "the shardeal program" "${SHARDEAL_PROGRAM}"
                "-DSHARDEAL_PROGRAM=OFF builds the library without it.")

# The readers do without these, and say so when an input needs one.
if(build_program OR SHARDEAL_PYTHON)
  set(missing)
  shardeal_find_library(LibArchive archive.h archive libarchive-dev)
  shardeal_find_library(ZLIB zlib.h z zlib1g-dev)
  shardeal_decide(has_archives "the reader of compressed text and archives" AUTO)
  if(has_archives)
    list(APPEND reader_libraries LibArchive::LibArchive ZLIB::ZLIB)
    list(APPEND reader_definitions TEXT_HAS_LIBARCHIVE)
  endif()
  set(missing)
  shardeal_find_library(Utf8proc utf8proc.h utf8proc libutf8proc-dev)
  shardeal_decide(has_unicode "the reader of text beyond ASCII" AUTO)
  if(has_unicode)
    list(APPEND reader_libraries Utf8proc::Utf8proc)
    list(APPEND reader_definitions TEXT_HAS_UTF8PROC)
  endif()
  # conda and Spack install GNU's iconv, and its header hides the C library's.
  find_library(Iconv_LIBRARY iconv HINTS ENV LIBRARY_PATH)
  mark_as_advanced(Iconv_LIBRARY)
  if(Iconv_LIBRARY)
    list(APPEND reader_libraries ${Iconv_LIBRARY})
  endif()
endif()

set(missing)
if(SHARDEAL_TESTS)
  shardeal_find_library(Cmocka cmocka.h cmocka libcmocka-dev)
  if(NOT MPIEXEC_EXECUTABLE)
    list(APPEND missing "mpiexec (openmpi-bin)")
  endif()
endif()
shardeal_decide(build_tests "the tests" "${SHARDEAL_TESTS}"
                "-DSHARDEAL_TESTS=OFF builds the rest without them.")
