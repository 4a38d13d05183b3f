exec_server_library(support PUBLIC fmt::fmt Threads::Threads PRIVATE simdjson::simdjson)
target_compile_definitions(exec_server_support PUBLIC EXEC_SERVER_VERSION="${PROJECT_VERSION}")

if(EXEC_SERVER_BUILD_SERVER)
  target_link_libraries(exec_server_support PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
else()
  # The client library has no flags, log or JSON files, so its users need none of these.
  set_source_files_properties(flags.cpp json/damage.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
# CLI11 runs once, and is half the size this way.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>
                            SKIP_PRECOMPILE_HEADERS ON)
