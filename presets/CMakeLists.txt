exec_server_library(presets
  PUBLIC exec_server_http_runner PRIVATE Boost::headers tomlplusplus::tomlplusplus)
exec_server_runs_once(exec_server_presets)

# The TOML files, as the items of an array in built_in.cpp.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(items "")
foreach(file IN LISTS files)
  file(READ ${file} text)
  string(APPEND items "{\"${file}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_files.inc CONTENT "@items@" @ONLY)
target_include_directories(exec_server_presets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
