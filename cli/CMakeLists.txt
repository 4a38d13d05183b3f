add_subdirectory(flags)

file(GLOB sources CONFIGURE_DEPENDS *.cpp client/*.cpp login/*.cpp server/*.cpp watch/*.cpp)
add_executable(exec-server ${sources})
add_executable(exec_server::exec-server ALIAS exec-server)
exec_server_configure_product(exec-server)
exec_server_runs_once(exec-server)
target_compile_options(exec-server PRIVATE -fPIC) # as the precompiled headers are
target_link_libraries(exec-server PRIVATE
  exec_server_fetch exec_server_flags exec_server_sandbox exec_server_server CURL::libcurl)
target_link_options(exec-server PRIVATE LINKER:--gc-sections)
set_target_properties(exec-server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
