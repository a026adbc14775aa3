# bench/shardeal in the build folder: the program with the command `bench`. It is never installed,
# and only the tests make it part of a plain build.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(shardeal_bench ${sources})
target_link_libraries(shardeal_bench PRIVATE shardeal_commands)
set_target_properties(shardeal_bench PROPERTIES
                      OUTPUT_NAME shardeal RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
if(NOT build_tests)
  set_target_properties(shardeal_bench PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
