exec_server_library(support PUBLIC fmt::fmt Threads::Threads PRIVATE spdlog::spdlog CLI11::CLI11 simdjson::simdjson)
target_compile_definitions(exec_server_support PUBLIC EXEC_SERVER_VERSION="${PROJECT_VERSION}")
