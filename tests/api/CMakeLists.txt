# One launch covers several rank counts: see support/job.h.
function(add_api_test name ranks)
  shardeal_add_test(${name} SOURCES test_${name}.c RANKS ${ranks} TIMEOUT 300
                    LIBRARIES test_support Threads::Threads ${ARGN})
endfunction()

foreach(name collectives costs datasets draws memory operations refusals steps views work)
  add_api_test(${name} 3)
endforeach()
foreach(name graphs output pipeline shuffles streams threads timeouts)
  add_api_test(${name} 3 LABELS threads)
endforeach()
add_api_test(state 4 LABELS threads)
add_api_test(combinations 4 INTERNAL SOURCES ../support/internal/change_over.c LABELS threads)
add_api_test(promises 7)
add_api_test(known_answers 3 hdf5::hdf5)

foreach(level single funneled serialized)
  shardeal_add_command_test(api.pipeline.${level} LABELS api threads TIMEOUT 300
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:test_api_pipeline>
    ENVIRONMENT SHARDEAL_TEST_THREADS=${level})
endforeach()
shardeal_add_command_test(api.threads.serialized LABELS api threads TIMEOUT 300
  COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:test_api_threads>
  ENVIRONMENT SHARDEAL_TEST_THREADS=serialized)
