exec_server_library(sandbox
  PUBLIC exec_server_door exec_server_presets
  PRIVATE PkgConfig::seccomp ${CMAKE_DL_LIBS} nlohmann_json::nlohmann_json
          tomlplusplus::tomlplusplus)
exec_server_runs_once(exec_server_sandbox)
