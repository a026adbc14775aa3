# Each WRAP…(name in the wrappers' sources becomes a --wrap=name for the linker.
set(wrappers wrap_system.c wrap_hdf5.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
foreach(file IN LISTS wrappers)
  file(READ ${file} source)
  string(REGEX MATCHALL "\nWRAP[A-Z_]*\\([A-Za-z0-9_]+" names "${source}")
  list(APPEND wrapped ${names})
endforeach()
list(TRANSFORM wrapped REPLACE ".*\\(" "LINKER:--wrap=")

add_library(test_fault_injection OBJECT faults.c target.c ${wrappers})
target_include_directories(test_fault_injection PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_fault_injection PUBLIC test_support hdf5::hdf5 Threads::Threads)
target_link_options(test_fault_injection INTERFACE ${wrapped})

# The library's objects are named outright, so that no shared copy can stand in for one of them.
function(add_fault_test name)
  shardeal_add_test(${name} INTERNAL SOURCES test_${name}.c $<TARGET_OBJECTS:shardeal_objects>
                    RANKS 2 TIMEOUT 600 LIBRARIES test_fault_injection ${ARGN})
endfunction()

add_fault_test(results)
add_fault_test(sampling SOURCES ../support/internal/change_over.c)
add_fault_test(saving)
add_fault_test(series)
add_fault_test(statistics)
if(TARGET shardeal_import)
  add_fault_test(packing shardeal_import)
endif()
