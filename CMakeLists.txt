cmake_minimum_required(VERSION 3.18)
project(shardeal VERSION 1.0.0 LANGUAGES C)

option(SHARDEAL_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
                    -Wmissing-prototypes $<$<BOOL:${SHARDEAL_WERROR}>:-Werror>)

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "shardeal needs a parallel HDF5")
endif()

file(GLOB sources CONFIGURE_DEPENDS src/base/*.c src/plan/*.c src/batch/*.c src/cluster/*.c
     src/hdf5/*.c src/store/*.c src/sampler/*.c src/geometry/*.c)
add_library(shardeal_objects OBJECT ${sources})
set_target_properties(shardeal_objects PROPERTIES C_VISIBILITY_PRESET hidden
                                                  POSITION_INDEPENDENT_CODE ON)
target_include_directories(shardeal_objects PRIVATE include src)
set(dependencies hdf5::hdf5 OpenMP::OpenMP_C Threads::Threads m)
target_link_libraries(shardeal_objects PRIVATE MPI::MPI_C ${dependencies})

add_library(shardeal SHARED $<TARGET_OBJECTS:shardeal_objects>)
add_library(shardeal_static STATIC $<TARGET_OBJECTS:shardeal_objects>)
foreach(library shardeal shardeal_static)
  target_include_directories(${library} PUBLIC include)
  target_link_libraries(${library} PUBLIC MPI::MPI_C PRIVATE ${dependencies})
endforeach()

enable_testing()
foreach(folder src/import src/cli examples tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
