# A failed assertion aborts the job, since the other ranks would wait for this one.
# MPICH makes files for its own collectives on first use, which a limit on file sizes would hit.
shardeal_add_test(writer SOURCES test_writer.c RANKS 1 2 3 5 LIBRARIES hdf5::hdf5
                  ENVIRONMENT CMOCKA_TEST_ABORT=1 MPIR_CVAR_DEVICE_COLLECTIVES=none)

add_executable(hdf5_read_files read_files.c)
target_include_directories(hdf5_read_files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hdf5_read_files PRIVATE shardeal_static ${private_dependencies})
shardeal_add_pytests(hdf5)
