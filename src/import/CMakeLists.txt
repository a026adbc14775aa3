# The way from any format to a file, which needs only the library's headers. Python's `write` takes
# it too. Whoever links these chooses the library's shared or static form.
file(GLOB sources CONFIGURE_DEPENDS *.c columns/*.c)
add_library(shardeal_packing STATIC ${sources})
target_include_directories(shardeal_packing PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                   ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(shardeal_packing PUBLIC MPI::MPI_C)

if(build_program OR SHARDEAL_PYTHON)
  file(GLOB sources CONFIGURE_DEPENDS */*.c)
  list(FILTER sources EXCLUDE REGEX "/columns/[^/]*$")
  add_library(shardeal_import STATIC ${sources})
  target_link_libraries(shardeal_import PUBLIC shardeal_packing
                        PRIVATE hdf5::hdf5 ${reader_libraries} m)
  target_compile_definitions(shardeal_import PRIVATE ${reader_definitions})
endif()
