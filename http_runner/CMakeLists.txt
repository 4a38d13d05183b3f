exec_server_library(http_runner
  PUBLIC exec_server_net
  PRIVATE CURL::libcurl ${CMAKE_DL_LIBS} ZLIB::ZLIB PkgConfig::zstd PkgConfig::brotli tomlplusplus::tomlplusplus)
exec_server_keep_small(exec_server_http_runner)
