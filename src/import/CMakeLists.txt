file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(shardeal_import STATIC ${sources})
target_include_directories(shardeal_import PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(shardeal_import PUBLIC shardeal
                      PRIVATE hdf5::hdf5 LibArchive::LibArchive ZLIB::ZLIB Csv::Csv
                              Utf8proc::Utf8proc m)
