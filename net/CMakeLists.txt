exec_server_library(net PUBLIC exec_server_protocol Boost::headers OpenSSL::SSL)
# Uploads gain a tenth from this, in Beast's loops for unmasking and for checking UTF-8.
target_compile_options(exec_server_net PRIVATE $<$<CONFIG:Release>:-O3>)
