add_executable(exec-server main.cpp)
exec_server_configure(exec-server)
target_link_libraries(exec-server PRIVATE exec_server_server exec_server_commands)
set_target_properties(exec-server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
