# All but the list of commands, which the benchmark's program replaces.
file(GLOB sources CONFIGURE_DEPENDS *.c ../launch/*.c)
list(FILTER sources EXCLUDE REGEX "/commands\\.c$")
add_library(shardeal_commands OBJECT ${sources})
target_include_directories(shardeal_commands PUBLIC .)
target_link_libraries(shardeal_commands PUBLIC shardeal_import shardeal hdf5::hdf5
                                               Jansson::Jansson m ${CMAKE_DL_LIBS})

add_executable(shardeal_cli commands.c)
set_target_properties(shardeal_cli PROPERTIES OUTPUT_NAME shardeal
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(shardeal_cli PRIVATE shardeal_commands)

# The program writes its own man page, so the page always says what --help says.
if(NOT CMAKE_CROSSCOMPILING)
  set(manual ${PROJECT_BINARY_DIR}/shardeal.1)
  add_custom_command(OUTPUT ${manual} COMMAND shardeal_cli --manual > ${manual}
                     DEPENDS shardeal_cli COMMENT "Writing the man page")
  add_custom_target(shardeal_manual ALL DEPENDS ${manual})
  if(SHARDEAL_INSTALL)
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()
