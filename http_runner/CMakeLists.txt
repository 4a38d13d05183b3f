exec_server_library(http_runner
  PUBLIC exec_server_net
  PRIVATE CURL::libcurl PkgConfig::nghttp2 ${CMAKE_DL_LIBS} ZLIB::ZLIB PkgConfig::zstd
          PkgConfig::brotli PkgConfig::re2 tomlplusplus::tomlplusplus)
