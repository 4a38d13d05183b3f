exec_server_library(http_runner
  PUBLIC exec_server_net
  PRIVATE CURL::libcurl ${CMAKE_DL_LIBS} ZLIB::ZLIB PkgConfig::zstd PkgConfig::brotli tomlplusplus::tomlplusplus)
