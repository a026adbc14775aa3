# A project of C++ alone that uses an installed shardeal, shared and static.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)

find_package(shardeal 1 REQUIRED)
foreach(library shardeal shardeal_static)
  add_executable(with_${library} minimal.cpp)
  target_compile_options(with_${library} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(with_${library} PRIVATE shardeal::${library})
endforeach()
