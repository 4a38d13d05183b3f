exec_server_library(net PUBLIC exec_server_protocol Boost::headers OpenSSL::SSL)
