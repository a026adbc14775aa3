# The extension, on the limited API of CPython 3.11. The build folder gets an importable package in
# python/, and a wheel gets what is installed here.

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python3_EXECUTABLE} -c
                        "import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED') or 0)"
                OUTPUT_VARIABLE is_free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE)
if(is_free_threaded)
  message(FATAL_ERROR "${Python3_EXECUTABLE} is a free-threaded Python, and shardeal needs the GIL. "
                      "Use an ordinary build, such as python3.13 in place of python3.13t.")
endif()
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

set(package ${PROJECT_BINARY_DIR}/python/shardeal)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c ../launch/*.c)
add_library(shardeal_python MODULE ${sources})
set_target_properties(shardeal_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(shardeal_python PRIVATE ..)
target_compile_definitions(shardeal_python PRIVATE Py_LIMITED_API=0x030B0000)
target_compile_options(shardeal_python PRIVATE -Wno-pedantic) # numpy calls through void pointers
target_link_options(shardeal_python PRIVATE LINKER:--exclude-libs,ALL)
target_link_libraries(shardeal_python PRIVATE shardeal_import shardeal_static OpenMP::OpenMP_C
                                              Python3::Module Python3::NumPy m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shardeal
     shardeal/*.py shardeal/*.pyi shardeal/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shardeal/${module} ${package}/${module} SYMBOLIC)
endforeach()

# Lightning finds its callbacks by a package's metadata. The name keeps pip from taking the build
# folder for an installed shardeal.
set(metadata ${PROJECT_BINARY_DIR}/python/shardeal_build-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA
     "Metadata-Version: 2.1\nName: shardeal-build\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt [[
[lightning.pytorch.callbacks_factory]
shardeal = shardeal._sampling.in_lightning:callback
[pytorch_lightning.callbacks_factory]
shardeal = shardeal._sampling.in_lightning:pytorch_lightning_callback
]])

if(SKBUILD)
  install(TARGETS shardeal_python DESTINATION shardeal)
  install(FILES _shardeal_command.py DESTINATION .)
  if(TARGET shardeal_cli) # like the extension, it carries the library in itself
    target_link_libraries(shardeal_cli PRIVATE shardeal_objects ${private_dependencies})
    target_link_options(shardeal_cli PRIVATE LINKER:--as-needed)
    install(TARGETS shardeal_cli DESTINATION shardeal/bin)
  endif()
endif()
