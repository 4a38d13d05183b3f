file(GLOB load_sources CONFIGURE_DEPENDS load/*.cpp)
add_executable(bench_load ${load_sources})
exec_server_configure(bench_load)
target_link_libraries(bench_load PRIVATE exec_server_flags exec_server_protocol)

file(GLOB tool_sources CONFIGURE_DEPENDS tool/*.cpp)
add_executable(bench_tool ${tool_sources})
exec_server_configure(bench_tool)
target_link_libraries(bench_tool PRIVATE exec_server_flags OpenSSL::SSL)

add_custom_target(bench_programs DEPENDS bench_load bench_tool)

# Each of these measures one part of the server from inside and prints its own figures.
file(GLOB programs CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  exec_server_configure(${name})
  target_link_libraries(${name} PRIVATE exec_server_http_runner)
  add_dependencies(bench_programs ${name})
endforeach()
