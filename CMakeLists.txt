cmake_minimum_required(VERSION 3.20)
project(shardeal VERSION 1.0.0 LANGUAGES NONE
        DESCRIPTION "Exact, globally shuffled batches for every rank of an MPI job")

# AUTO builds a part if what it needs is there, and says so if not. ON makes that an error.
set(SHARDEAL_PROGRAM AUTO CACHE STRING "Build the shardeal program: ON, OFF or AUTO")
set(SHARDEAL_TESTS AUTO CACHE STRING "Build the tests: ON, OFF or AUTO")
set(SHARDEAL_FORTRAN AUTO CACHE STRING "Build the Fortran module: ON, OFF or AUTO")
option(SHARDEAL_EXAMPLES "Build the C and Fortran examples" ON)
option(SHARDEAL_PYTHON "Build the Python extension" OFF)
option(SHARDEAL_INSTALL "Install the libraries, headers, program and package files" ON)
option(SHARDEAL_WERROR "Treat warnings as errors" OFF)
option(SHARDEAL_COVERAGE "Count the lines that the tests reach" OFF)
set(SHARDEAL_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Missing)
enable_language(C)
include(GNUInstallDirs)
include(Compiler)
include(Dependencies)
include(Fortran)

set(library_folders base plan geometry derive batch cluster hdf5 source store dataset sampler
                    results statistics choosing)
list(TRANSFORM library_folders REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${patterns})
set(private_dependencies hdf5::hdf5 OpenMP::OpenMP_C Threads::Threads m rt) # rt: glibc < 2.34

add_library(shardeal_objects OBJECT ${library_sources})
set_target_properties(shardeal_objects PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(shardeal_objects PRIVATE include src)
target_link_libraries(shardeal_objects PRIVATE MPI::MPI_C ${private_dependencies})

add_library(shardeal SHARED $<TARGET_OBJECTS:shardeal_objects>)
add_library(shardeal_static STATIC $<TARGET_OBJECTS:shardeal_objects>)
set_target_properties(shardeal PROPERTIES VERSION ${PROJECT_VERSION}
                                          SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(shardeal PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(shardeal_static PROPERTIES OUTPUT_NAME shardeal)
foreach(library shardeal shardeal_static)
  add_library(shardeal::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PUBLIC MPI::MPI_C
                        PRIVATE "$<BUILD_INTERFACE:${private_dependencies}>")
  # Otherwise mpi.h brings a C++ program MPI's old C++ bindings, which MPI::MPI_C does not link.
  target_compile_definitions(${library} INTERFACE
                             "$<$<COMPILE_LANGUAGE:CXX>:OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX>")
endforeach()

enable_testing()
set(folders src/import)
if(build_program)
  list(APPEND folders src/cli scripts/bench/program)
endif()
if(build_fortran)
  list(APPEND folders src/fortran)
endif()
if(SHARDEAL_PYTHON)
  list(APPEND folders src/python)
endif()
if(SHARDEAL_EXAMPLES)
  list(APPEND folders examples)
endif()
if(build_tests)
  list(APPEND folders tests)
endif()
foreach(folder IN LISTS folders)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(SHARDEAL_INSTALL)
  include(Install)
endif()
