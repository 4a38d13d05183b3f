# Gives `target` the language level, warnings and sanitizers that all our code shares.
function(exec_server_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -ffunction-sections
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wnon-virtual-dtor
    -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2
    # Designated initialisers leave members at their defaults on purpose.
    -Wno-missing-field-initializers
    # GCC 12 reports impossible overlaps inside std::string (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # GCC takes the value of a std::optional for uninitialised (GCC bug 80635).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
    # In a unity build GCC takes every source file for a header.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
    $<$<BOOL:${EXEC_SERVER_STRICT}>:-Werror>)
  if(EXEC_SERVER_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${EXEC_SERVER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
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

# Makes the static library `exec_server_<name>` of every source file in and below this folder.
function(exec_server_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(exec_server_${name} STATIC ${sources})
  set_target_properties(exec_server_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  exec_server_configure(exec_server_${name})
  exec_server_harden(exec_server_${name})
  target_link_libraries(exec_server_${name} ${ARGN})
endfunction()

# For code with no loop worth vectorising, where -O3 adds only size and resident memory.
function(exec_server_keep_small target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
endfunction()
