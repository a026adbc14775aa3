# A failed assertion aborts the job, since the other ranks would wait for this one.
shardeal_add_test(writer SOURCES test_writer.c RANKS 1 2 3 LIBRARIES hdf5::hdf5
                  ENVIRONMENT CMOCKA_TEST_ABORT=1)
