add_subdirectory(session)

# Shared, and exporting only its own classes: a program that uses it needs none of our
# dependencies' headers, and its own copy of Asio or fmt cannot clash with ours.
file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
add_library(exec_server_client SHARED ${sources})
add_library(exec_server::client ALIAS exec_server_client)
exec_server_configure(exec_server_client)
exec_server_harden(exec_server_client)
set_target_properties(exec_server_client PROPERTIES
  EXPORT_NAME client
  VERSION ${PROJECT_VERSION}
  # A new member in a struct changes the binary interface, so each minor release has its own.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
target_include_directories(exec_server_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(exec_server_client PRIVATE exec_server_client_session)
target_link_options(exec_server_client PRIVATE
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)

if(EXEC_SERVER_BUILD_SERVER)
  add_subdirectory(fetch)
endif()
if(EXEC_SERVER_BUILD_TESTS)
  add_executable(client_example example.cpp)
  exec_server_configure(client_example)
  target_link_libraries(client_example PRIVATE exec_server::client)
endif()
