# The way from any format to a file, which needs only the library's headers. Python's `write` takes
# it too. Whoever links this chooses the library's shared or static form.
if(build_program OR SHARDEAL_PYTHON)
  file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
  add_library(shardeal_import STATIC ${sources})
  target_include_directories(shardeal_import PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                    ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(shardeal_import PUBLIC MPI::MPI_C PRIVATE hdf5::hdf5 ${reader_libraries} m)
  target_compile_definitions(shardeal_import PRIVATE ${reader_definitions})
endif()
