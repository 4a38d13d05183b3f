exec_server_library(protocol PUBLIC exec_server_support PRIVATE PkgConfig::idn2)
