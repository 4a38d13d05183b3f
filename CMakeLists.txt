cmake_minimum_required(VERSION 3.25)
project(exec_server VERSION 1.2.0 LANGUAGES CXX
        DESCRIPTION "Makes HTTP requests for clients that cannot or should not make them")

option(EXEC_SERVER_BUILD_SERVER "Build the server as well as the client library"
       ${PROJECT_IS_TOP_LEVEL})
option(EXEC_SERVER_BUILD_TESTS "Build the tests" OFF)
option(EXEC_SERVER_BUILD_BENCH "Build the benchmark's load generator" OFF)
option(EXEC_SERVER_STRICT "Treat warnings as errors" OFF)
set(EXEC_SERVER_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Library headers take most of the compiler's time, so it gets many files at once. As the default,
# this also gives every user the build that is tested.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 48)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Includes point one way: a folder may use only those above it in this list.
add_subdirectory(support)
add_subdirectory(protocol)
add_subdirectory(net)
add_subdirectory(client)
if(EXEC_SERVER_BUILD_SERVER)
  add_subdirectory(door)
  add_subdirectory(http_runner)
  add_subdirectory(presets)
  add_subdirectory(sandbox)
  add_subdirectory(exec_server)
  add_subdirectory(cli)
elseif(EXEC_SERVER_BUILD_TESTS OR EXEC_SERVER_BUILD_BENCH)
  message(FATAL_ERROR "The tests and the benchmark need EXEC_SERVER_BUILD_SERVER")
endif()

include(cmake/install.cmake)

if(EXEC_SERVER_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(EXEC_SERVER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
