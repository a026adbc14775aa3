# Every subfolder with a CMakeLists.txt is built, and every test_*.py of the folders named at the
# end is one CTest test. A test that exits with 77 is reported as skipped.

file(STRINGS environment test_environment REGEX "^[A-Z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS environment)
list(APPEND test_environment SHARDEAL_BUILD=${PROJECT_BINARY_DIR}
                             SHARDEAL_MPIEXEC=${MPIEXEC_EXECUTABLE})

# Sanitizers exit with 99, so that no test takes a finding for the failure that it expects.
set(slowdown 1)
if(SHARDEAL_SANITIZE)
  set(slowdown 4)
  set(races suppressions=${CMAKE_CURRENT_SOURCE_DIR}/races.supp:ignore_noninstrumented_modules=1)
  list(APPEND test_environment
       SHARDEAL_SANITIZE=${SHARDEAL_SANITIZE}
       LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp:print_suppressions=0
       UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
       TSAN_OPTIONS=exitcode=99:${races}:allocator_may_return_null=1)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(slowdown 10)
endif()
if(SHARDEAL_SANITIZE MATCHES thread AND OpenMP_omp_LIBRARY)
  # Archer tells ThreadSanitizer of OpenMP's barriers. The runtime doesn't find it from a library.
  cmake_path(REPLACE_FILENAME OpenMP_omp_LIBRARY libarcher.so OUTPUT_VARIABLE archer)
  list(APPEND test_environment OMP_TOOL_LIBRARIES=${archer})
endif()

# Telling MPI's leaks from ours takes a whole stack trace for each allocation, which makes a test
# several times as slow. So leaks are sought in these tests alone. The fault sweep counts its own.
set(leak_tests "^unit|^geometry.neighbours|^hdf5.writer.np2|^commands.(generate|pack|run_trouble)$"
               "^api.(datasets|operations|output|pipeline|streams|views).np|^fuzz")
list(JOIN leak_tests | leak_tests)

# These get the label "slow", which a plain scripts/test leaves to --all.
set(slow_tests "^faults|^slurm|^geometry.against_ase|^api.(combinations|memory)"
               "^commands.(bench|interrupted_writing|run_memory|run_promises|run_resume)"
               "^python.(changes|choosing|data_module|example_programs|graph_forms|holding)"
               "^python.(jax|launchers|lightning|migrating|netcdf|open|potentials|readers|results)"
               "^python.(mace_command|runs|torch|trainers|windows|xarray)")
list(JOIN slow_tests | slow_tests)

# shardeal_add_command_test(NAME COMMAND ... [TIMEOUT SECONDS] [LABELS ...] [ENVIRONMENT K=V ...])
function(shardeal_add_command_test name)
  cmake_parse_arguments(test "" TIMEOUT "COMMAND;LABELS;ENVIRONMENT" ${ARGN})
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 120)
  endif()
  math(EXPR timeout "${test_TIMEOUT} * ${slowdown}")
  if(SHARDEAL_SANITIZE)
    set(leaks detect_leaks=0)
    if(name MATCHES "${leak_tests}")
      set(leaks fast_unwind_on_malloc=0)
    endif()
    list(APPEND test_environment ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1:${leaks})
  endif()
  set(cost 0) # the slow ones start first, so that no core idles in the end
  if(name MATCHES "${slow_tests}")
    list(APPEND test_LABELS slow)
    set(cost 1)
  endif()
  list(APPEND test_environment ${test_ENVIRONMENT})
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/with-tmpdir ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout} SKIP_RETURN_CODE 77 COST ${cost}
                       LABELS "${test_LABELS}" ENVIRONMENT "${test_environment}")
endfunction()

# shardeal_add_test(NAME SOURCES ... [RANKS 1 2 ...] [INTERNAL] [LIBRARIES ...] [ARGUMENTS ...]
#                   [TIMEOUT SECONDS] [LABELS ...] [ENVIRONMENT K=V ...])
#
# Builds the cmocka program test_NAME. It runs alone as the test FOLDER.NAME, or under mpiexec as
# FOLDER.NAME.npN for each N of RANKS. An INTERNAL test sees the headers under src and links the
# static library. Tests with the label "threads" also run under ThreadSanitizer.
function(shardeal_add_test name)
  cmake_parse_arguments(test INTERNAL TIMEOUT
                        "SOURCES;RANKS;LIBRARIES;ARGUMENTS;LABELS;ENVIRONMENT" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(target test_${folder}_${name})
  add_executable(${target} ${test_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME test_${name})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${test_LIBRARIES} Cmocka::Cmocka m)
  if(test_INTERNAL)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${target} PRIVATE shardeal_static ${private_dependencies})
  else()
    target_link_libraries(${target} PRIVATE shardeal)
  endif()

  set(run $<TARGET_FILE:${target}> ${test_ARGUMENTS} TIMEOUT ${test_TIMEOUT}
          LABELS ${folder} ${test_LABELS} ENVIRONMENT ${test_ENVIRONMENT})
  if(NOT test_RANKS)
    shardeal_add_command_test(${folder}.${name} COMMAND ${run})
  endif()
  foreach(ranks IN LISTS test_RANKS)
    shardeal_add_command_test(${folder}.${name}.np${ranks} COMMAND
                              ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${run})
  endforeach()
endfunction()

find_package(Python3 COMPONENTS Interpreter)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import h5py, numpy, pytest"
                RESULT_VARIABLE pytest_is_missing ERROR_QUIET)
if(pytest_is_missing)
  message(WARNING "The tests that are written in Python will be skipped: they need a Python with "
                  "the packages of tests/requirements.txt. Name it in Python3_EXECUTABLE.")
endif()

# shardeal_add_pytests(FOLDER [LAUNCHER ...] [TIMEOUT SECONDS] [LABELS ...] [ENVIRONMENT K=V ...])
#
# Makes each test_NAME.py in or below tests/FOLDER the test FOLDER.NAME.
function(shardeal_add_pytests folder)
  cmake_parse_arguments(test "" TIMEOUT "LAUNCHER;LABELS;ENVIRONMENT" TIMEOUT 600 ${ARGN})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/test_*.py)
  foreach(file IN LISTS files)
    string(REGEX REPLACE ".*/test_(.*)\\.py$" "\\1" name ${file})
    set(command ${Python3_EXECUTABLE} -B -m pytest -q -rsfEP -p no:cacheprovider ${file})
    if(pytest_is_missing)
      set(command sh -c "exit 77")
    endif()
    shardeal_add_command_test(${folder}.${name} COMMAND ${test_LAUNCHER} ${command}
                              TIMEOUT ${test_TIMEOUT} LABELS ${folder} ${test_LABELS}
                              ENVIRONMENT ${test_ENVIRONMENT})
  endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

shardeal_add_pytests(project)
if(build_program)
  # The program as it is built without the readers' libraries. These are the files that differ.
  set(sources cli/commands.c import/text/unpack.c import/text/input.c import/csv/describe.c)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(shardeal_bare ${sources})
  target_link_libraries(shardeal_bare PRIVATE shardeal_commands)
  set_target_properties(shardeal_bare PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # lint reads them once

  shardeal_add_pytests(commands)
  shardeal_add_pytests(slurm LAUNCHER ${PROJECT_SOURCE_DIR}/scripts/with-slurm
                       ENVIRONMENT PYTEST_ADDOPTS=-vv) # so that a time-out shows where it struck
endif()
