# The language, warnings and instrumentation of every target. There is no -march: the library
# chooses its vector code at run time, so one build serves a cluster of mixed nodes.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# What is installed keeps finding the MPI and HDF5 that it was built with, whichever modules are
# loaded later.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

add_compile_definitions(_GNU_SOURCE)
set(c_warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
               -Wmissing-prototypes $<$<BOOL:${SHARDEAL_WERROR}>:-Werror>)
set(gfortran_warnings -std=f2018 -Wall -Wextra $<$<BOOL:${SHARDEAL_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_warnings}>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:${gfortran_warnings}>")

# Edges, casts and sums are the same on every machine, so each operation must round as it is written.
# These flags follow the user's and overrule them. The linker gets them too, or it would add code that
# flushes tiny numbers to zero in the whole process. No flag undoes all of -Ofast.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(flags C_FLAGS EXE_LINKER_FLAGS SHARED_LINKER_FLAGS MODULE_LINKER_FLAGS)
  foreach(name CMAKE_${flags} CMAKE_${flags}_${build_type})
    string(REPLACE -Ofast -O3 ${name} "${${name}}")
  endforeach()
endforeach()
if(CMAKE_C_COMPILER_ID STREQUAL NVHPC)
  set(exact_flags -Kieee -Mnofma -Mnoflushz -Mnodaz)
elseif(CMAKE_C_COMPILER_ID STREQUAL IntelLLVM)
  set(exact_flags -fp-model=precise -ffp-contract=off -Wno-overriding-option)
else()
  set(exact_flags -fno-fast-math -ffp-contract=off)
  set(exact_link_flags -fno-unsafe-math-optimizations) # clang would compile slow code with it
endif()
list(APPEND exact_link_flags ${exact_flags})
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${exact_flags}>")
add_link_options("$<$<LINK_LANGUAGE:C>:${exact_link_flags}>")
list(JOIN exact_link_flags " " words) # for a library, CMake puts LDFLAGS after the link options
string(APPEND CMAKE_SHARED_LINKER_FLAGS_${build_type} " ${words}")
string(APPEND CMAKE_MODULE_LINKER_FLAGS_${build_type} " ${words}")

# A compiler's wrapper may add flags after ours. base/arithmetic.h also stops a cross-compiler.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(CMAKE_TRY_COMPILE_CONFIGURATION ${CMAKE_BUILD_TYPE})
  try_run(SHARDEAL_ARITHMETIC_STATUS SHARDEAL_ARITHMETIC_BUILT ${PROJECT_BINARY_DIR}
          ${CMAKE_CURRENT_LIST_DIR}/arithmetic.c COMPILE_DEFINITIONS ${exact_flags}
          LINK_OPTIONS ${exact_link_flags} RUN_OUTPUT_VARIABLE report)
  if(report MATCHES "inexact: ([^\n]*)")
    message(FATAL_ERROR "${CMAKE_C_COMPILER} ${CMAKE_MATCH_1}, so edges, casts and sums would be "
                        "wrong. Take fast-math flags out of CC, CFLAGS, LDFLAGS and the compiler's "
                        "wrapper, or use gcc or clang, in a new build folder.")
  endif()
endif()

if(SHARDEAL_SANITIZE)
  add_compile_options(-fsanitize=${SHARDEAL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${SHARDEAL_SANITIZE})
endif()

# clang warns of each `omp simd` loop that it can't vectorise, as in every instrumented build. Later
# ones also warn of an enum's constant beside a double, which only C++ deprecates.
add_compile_options(
  "$<$<COMPILE_LANG_AND_ID:C,Clang,IntelLLVM>:-Wno-pass-failed;-Wno-enum-float-conversion>")

if(SHARDEAL_COVERAGE)
  add_compile_options(--coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()
