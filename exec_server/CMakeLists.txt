exec_server_library(server PUBLIC exec_server_http_runner)
# It is built last, so in one piece it would leave a core idle.
if(CMAKE_UNITY_BUILD_BATCH_SIZE GREATER 22)
  set_target_properties(exec_server_server PROPERTIES UNITY_BUILD_BATCH_SIZE 22)
endif()
