find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# Test code takes far longer to optimise than to run.
function(exec_server_configure_test target)
  exec_server_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Preloaded into the server, so they have no sanitizer of their own.
add_library(fake_dns MODULE common/preload/getaddrinfo.cpp)
add_library(fake_clock MODULE common/preload/clock.cpp)
add_library(stuck_disk MODULE common/preload/stuck_disk.cpp)
add_library(no_netfilter MODULE common/preload/no_netfilter.cpp)
foreach(preload fake_dns fake_clock stuck_disk no_netfilter)
  target_compile_features(${preload} PRIVATE cxx_std_20)
  target_link_libraries(${preload} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(test_harness STATIC ${sources})
exec_server_configure_test(test_harness)
set_target_properties(test_harness PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(test_harness PRIVATE
  FAKE_DNS_LIBRARY="$<TARGET_FILE:fake_dns>"
  FAKE_CLOCK_LIBRARY="$<TARGET_FILE:fake_clock>"
  BUILT_SERVER_BINARY="${PROJECT_BINARY_DIR}/exec-server")
target_link_libraries(test_harness
  PUBLIC exec_server_support GTest::gmock nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::SSL ZLIB::ZLIB PkgConfig::zstd)
add_dependencies(test_harness fake_dns fake_clock stuck_disk)

# One program for each folder, two levels down, so that work on one area builds only its tests.
function(exec_server_test_programs kind)
  add_custom_target(${kind}_programs)
  file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${kind}/* ${kind}/*/*)
  foreach(folder IN LISTS folders)
    if(folder MATCHES "/.*/")
      file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    else()
      file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    endif()
    if(NOT sources)
      continue()
    endif()
    string(REPLACE / _ program ${folder})
    add_executable(${program} ${sources})
    add_dependencies(${kind}_programs ${program})
    exec_server_configure_test(${program})
    target_link_libraries(${program} PRIVATE test_harness GTest::gmock_main ${ARGN})
    target_compile_definitions(${program} PRIVATE TESTS_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
    if(kind STREQUAL "integration")
      add_dependencies(${program} exec-server)
    endif()
    add_test(NAME ${program} COMMAND ${program} --gtest_brief=1)
    set_tests_properties(${program} PROPERTIES LABELS ${kind} TIMEOUT 600)
  endforeach()
endfunction()

set(libraries exec_server_fetch exec_server_sandbox exec_server_server)
exec_server_test_programs(unit ${libraries} rapidcheck)
exec_server_test_programs(integration OpenSSL::Crypto exec_server::client)
target_sources(unit_http_runner PRIVATE common/preload/clock.cpp)
target_compile_definitions(integration_client PRIVATE CLIENT_EXAMPLE="$<TARGET_FILE:client_example>")
add_dependencies(integration_client client_example)
# These have many files, which are far quicker to compile as one.
set_target_properties(integration_core integration_transports PROPERTIES UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)

# Small programs that the Node tests drive, built as tests/NAME.
file(GLOB tools CONFIGURE_DEPENDS tools/*.cpp)
foreach(source IN LISTS tools)
  cmake_path(GET source STEM tool)
  add_executable(${tool} ${source})
  exec_server_configure_test(${tool})
  target_link_libraries(${tool} PRIVATE ${libraries} nlohmann_json::nlohmann_json)
endforeach()

find_program(NODE node)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     integration/*.test.mjs interop/*.test.mjs released/*.test.mjs)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "\\.test\\.mjs$" "" name ${script})
  string(REPLACE / _ name ${name})
  string(REGEX MATCH "^[a-z]+" kind ${name})
  add_test(NAME ${name} COMMAND ${NODE} --test-reporter=tap ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES LABELS ${kind} TIMEOUT 600
                       SKIP_REGULAR_EXPRESSION "# pass 0\n# fail 0\n# cancelled 0\n# skipped [1-9]"
                       ENVIRONMENT EXEC_SERVER_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()

foreach(release 1_0 1_1)
  add_executable(client_${release} released/client_${release}.cpp)
  exec_server_configure_test(client_${release})
  target_link_libraries(client_${release} PRIVATE exec_server::client)
endforeach()

add_subdirectory(fuzz)
