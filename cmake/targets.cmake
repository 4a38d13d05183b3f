function(exec_server_warn target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wnon-virtual-dtor
    -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2
    # Designated initialisers leave members at their defaults on purpose.
    -Wno-missing-field-initializers
    # GCC 12 reports impossible overlaps inside std::string (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # GCC takes the value of a std::optional for uninitialised (GCC bug 80635).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
    $<$<BOOL:${EXEC_SERVER_STRICT}>:-Werror>)
endfunction()

# Gives `target` the language level, warnings and sanitizers that all our code shares.
function(exec_server_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -ffunction-sections
    # In a unity build GCC takes every source file for a header.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  # Looking for them takes time that is wasted on someone who only wants the program.
  if(EXEC_SERVER_BUILD_TESTS OR EXEC_SERVER_STRICT)
    exec_server_warn(${target})
  endif()
  if(EXEC_SERVER_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${EXEC_SERVER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
      # This check opens a pipe, so it blames sound objects where a test uses descriptors up.
      -fno-sanitize=vptr)
    target_link_options(${target} PUBLIC -fsanitize=${EXEC_SERVER_SANITIZE})
  endif()
endfunction()

# Debian's hardening, for the code that ships. A compiler that fortifies by default keeps its level.
function(exec_server_harden target)
  target_compile_options(${target} PRIVATE -fstack-protector-strong)
  target_link_options(${target} PRIVATE LINKER:-z,relro,-z,now)
  if(NOT EXEC_SERVER_SANITIZE AND NOT EXEC_SERVER_IS_FORTIFIED)
    target_compile_definitions(${target} PRIVATE $<$<CONFIG:Release>:_FORTIFY_SOURCE=2>)
  endif()
endfunction()

include(CheckCXXSourceCompiles)
block(SCOPE_FOR VARIABLES)
  set(CMAKE_REQUIRED_FLAGS -O2)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("int main() { return _FORTIFY_SOURCE; }" EXEC_SERVER_IS_FORTIFIED)
endblock()

# For the program and its libraries, which need the same options to share precompiled headers.
function(exec_server_configure_product target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  exec_server_configure(${target})
  exec_server_harden(${target})
  target_compile_options(${target} PRIVATE
    # For most of our code, -O3 adds only size, resident memory and build time.
    $<$<CONFIG:Release>:-O2>
    # Symbols are bound at start-up, so a call into a library needs no stub.
    -fno-plt
    # GCC collects its garbage less often, which takes 200 MiB more and a twentieth less time.
    $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
  if(TARGET exec_server_common_headers AND NOT target STREQUAL exec_server_common_headers)
    target_precompile_headers(${target} REUSE_FROM exec_server_common_headers)
  endif()
endfunction()

# The headers that every library needs, read once. Other builds show what a file forgot to include.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
  add_library(exec_server_common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cpp)
  exec_server_configure_product(exec_server_common_headers)
  target_link_libraries(exec_server_common_headers PRIVATE fmt::fmt Threads::Threads)
  target_precompile_headers(exec_server_common_headers PRIVATE
    <algorithm> <atomic> <charconv> <chrono> <condition_variable> <deque> <filesystem> <functional>
    <list> <map> <memory> <mutex> <set> <span> <thread> <unordered_set> <variant> <fmt/format.h>
    <fmt/ranges.h>)
endif()

# Makes the static library `exec_server_<name>` of every source file in and below this folder.
function(exec_server_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(exec_server_${name} STATIC ${sources})
  exec_server_configure_product(exec_server_${name})
  target_link_libraries(exec_server_${name} ${ARGN})
endfunction()

# For code that runs once for each command, and so is not worth the optimiser's time.
function(exec_server_runs_once target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  # A newer GCC then leaves the precompiled headers aside, which does no harm.
  set_target_properties(${target} PROPERTIES PCH_WARN_INVALID OFF)
endfunction()
