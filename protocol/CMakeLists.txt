exec_server_library(protocol PUBLIC exec_server_support PRIVATE PkgConfig::idn2)

if(EXEC_SERVER_BUILD_SERVER)
  target_link_libraries(exec_server_protocol PRIVATE nlohmann_json::nlohmann_json)
else()
  # The server's side of the envelope, which would cost the library's users a dependency.
  set_source_files_properties(jsonrpc.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
