exec_server_library(flags PUBLIC exec_server_support PRIVATE CLI11::CLI11)
exec_server_runs_once(exec_server_flags)
# CLI11 runs once, and is half the size this way.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>
                            SKIP_PRECOMPILE_HEADERS ON)
