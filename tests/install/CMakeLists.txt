# Someone else's project, as scripts/test-install builds it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SOURCES)
  include(FetchContent)
  FetchContent_Declare(exec_server SOURCE_DIR ${SOURCES})
  FetchContent_MakeAvailable(exec_server)
else()
  find_package(exec_server 1.0 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE exec_server::client)
