foreach(name convert options schema status)
  shardeal_add_test(${name} SOURCES test_${name}.c LIBRARIES test_support)
endforeach()
shardeal_add_test(permutation INTERNAL SOURCES test_permutation.c LIBRARIES test_support)
