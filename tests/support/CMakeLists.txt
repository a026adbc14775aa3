# It links no libshardeal of its own, so that a test can choose the shared or the static one.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_support PUBLIC Cmocka::Cmocka MPI::MPI_C m)
