shardeal_add_test(neighbours SOURCES neighbours.c INTERNAL LABELS threads
                  LIBRARIES -Wl,--wrap=aligned_alloc)

add_executable(list_edges list_edges.c)
target_link_libraries(list_edges PRIVATE shardeal)
shardeal_add_pytests(geometry)
