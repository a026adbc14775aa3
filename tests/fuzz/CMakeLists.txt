# libFuzzer targets. They exist only in a clang build with SHARDEAL_SANITIZE=...,fuzzer-no-link.
if(NOT SHARDEAL_SANITIZE MATCHES fuzzer-no-link OR NOT TARGET shardeal_import)
  return()
endif()

add_custom_target(fuzzers)

# `runs` is what the brief, seeded test makes.
function(add_fuzzer name source runs)
  add_executable(fuzz_${name} ${source})
  add_dependencies(fuzzers fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(fuzz_${name} PRIVATE FUZZED="${name}")
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  shardeal_add_command_test(fuzz.${name} LABELS fuzz
                            COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz --build ${PROJECT_BINARY_DIR}
                                    --runs ${runs} ${name})
endfunction()

add_fuzzer(tu fuzz_import.c 1000 shardeal_import shardeal)
add_fuzzer(xyz fuzz_import.c 3000 shardeal_import shardeal)
add_fuzzer(csv fuzz_import.c 2000 shardeal_import shardeal)
add_fuzzer(conll fuzz_import.c 3000 shardeal_import shardeal)
add_fuzzer(number fuzz_number.c 100000 shardeal_import shardeal)
add_fuzzer(options fuzz_options.c 50000 shardeal)
add_fuzzer(state fuzz_state.c 50000 shardeal_static ${private_dependencies})
