# Installs the libraries, headers, program and docs, with a CMake package and pkg-config files.
# Those find their prefix from where they lie, so the installed tree can be moved.

include(CMakePackageConfigHelpers)

# The static library names the very files that it was built against, so its users search for none.
set(static_libraries ${HDF5_C_LIBRARIES})
if(HDF5_C_LIBRARY) # found through HDF5's own package, which lists targets rather than files
  set(static_libraries ${HDF5_C_LIBRARY})
endif()
list(APPEND static_libraries ${OpenMP_C_LIBRARIES} -pthread -lm -lrt)
target_link_libraries(shardeal_static INTERFACE "$<INSTALL_INTERFACE:${static_libraries}>")

install(TARGETS shardeal shardeal_static EXPORT shardeal)
install(DIRECTORY include/shardeal TYPE INCLUDE)

if(TARGET shardeal_cli)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET shardeal_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS shardeal_cli)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardeal)
install(EXPORT shardeal NAMESPACE shardeal:: FILE shardeal-targets.cmake
        DESTINATION ${package_folder})
configure_package_config_file(cmake/shardeal-config.cmake.in shardeal-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(shardeal-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/shardeal-config.cmake
              ${PROJECT_BINARY_DIR}/shardeal-config-version.cmake DESTINATION ${package_folder})

set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_libraries " " static_libraries)
configure_file(cmake/shardeal.pc.in shardeal.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shardeal.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Side by side as in the source, so that the links between them hold.
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples slurm TYPE DOC USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)

if(build_fortran)
  install(TARGETS shardeal_fortran EXPORT shardeal_fortran)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/fortran DESTINATION ${CMAKE_INSTALL_LIBDIR}/shardeal)
  install(EXPORT shardeal_fortran NAMESPACE shardeal:: FILE shardeal-fortran-targets.cmake
          DESTINATION ${package_folder})
  configure_file(cmake/shardeal-fortran.pc.in shardeal-fortran.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/shardeal-fortran.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
