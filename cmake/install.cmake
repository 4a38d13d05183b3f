# What `cmake --install` puts in place, and the Debian package that CPack makes of it. The portable
# archive takes the component `program`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The library's dependencies are all private, so the exported target is a whole package file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/exec_server)
install(TARGETS exec_server_client EXPORT exec_server INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/ TYPE INCLUDE)
write_basic_package_version_file(exec_serverConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/exec_serverConfigVersion.cmake DESTINATION ${package_dir})

if(EXEC_SERVER_BUILD_SERVER)
  install(TARGETS exec-server EXPORT exec_server COMPONENT program)
endif()
install(EXPORT exec_server NAMESPACE exec_server:: FILE exec_serverConfig.cmake
        DESTINATION ${package_dir})

# The service and the package are no business of a project that includes this one.
if(NOT EXEC_SERVER_BUILD_SERVER OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(doc_dir ${CMAKE_INSTALL_DATADIR}/doc/exec-server)
install(FILES deploy/exec-server.service DESTINATION lib/systemd/system)
install(FILES deploy/exec-server.sysusers DESTINATION lib/sysusers.d RENAME exec-server.conf)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(FILES deploy/exec-server.apparmor deploy/policy.example.toml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/exec-server)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})
# The manual links to these.
install(FILES deploy/exec-server.apparmor deploy/haproxy.cfg deploy/policy.example.toml
        DESTINATION ${doc_dir}/deploy)

# The program writes these from the definitions of its flags.
function(exec_server_install_output path)
  set(file ${PROJECT_BINARY_DIR}/generated/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  add_custom_command(OUTPUT ${file} COMMAND exec-server ${ARGN} > ${file} DEPENDS exec-server)
  target_sources(exec_server_generated PRIVATE ${file})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

add_custom_target(exec_server_generated ALL)
if(NOT CMAKE_CROSSCOMPILING)
  exec_server_install_output(man/man1/exec-server.1 manual)
  exec_server_install_output(bash-completion/completions/exec-server completion bash)
  exec_server_install_output(zsh/vendor-completions/_exec-server completion zsh)
  exec_server_install_output(fish/vendor_completions.d/exec-server.fish completion fish)
endif()

# Debian wants the licence under this name. The portable archive has no use for it.
install(FILES deploy/copyright DESTINATION ${doc_dir} COMPONENT Unspecified)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME exec-server)
set(CPACK_PACKAGE_CONTACT "The exec-server project" CACHE STRING "The package's Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A daemon that takes JSON-RPC over WebSocket and makes HTTP requests under an
egress policy, with commands that put any tool behind it and a C++ client library.")
# dpkg-shlibdeps finds the libraries, but not the roots for HTTPS or the libcurl options we set.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libcurl4 (>= 7.88)")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS deploy/debian/*)
include(CPack)
