exec_server_library(support PUBLIC fmt::fmt Threads::Threads PRIVATE simdjson::simdjson)
target_compile_definitions(exec_server_support PUBLIC EXEC_SERVER_VERSION="${PROJECT_VERSION}")

if(EXEC_SERVER_BUILD_SERVER)
  target_link_libraries(exec_server_support PRIVATE nlohmann_json::nlohmann_json)
else()
  # The client library reads no JSON files, so its users need not have that library.
  set_source_files_properties(json/damage.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
