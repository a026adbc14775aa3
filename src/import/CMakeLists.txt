find_package(LibArchive REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(shardeal_import STATIC ${sources})
target_include_directories(shardeal_import PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_include_directories(shardeal_import SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(shardeal_import PUBLIC shardeal
                      PRIVATE hdf5::hdf5 LibArchive::LibArchive ${CSV_LIBRARY} OpenMP::OpenMP_C m)
