find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
# The Python package has the subcommands too.
add_library(tilec_subcommands STATIC ${sources})
set_target_properties(tilec_subcommands PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(tilec_subcommands PUBLIC tilec tilec_internal PRIVATE CLI11::CLI11)
add_executable(tilec_command main.cpp)
set_target_properties(tilec_command PROPERTIES OUTPUT_NAME tilec)
target_link_libraries(tilec_command PRIVATE tilec_subcommands)
if(TARGET tilec_llvm)
  add_dependencies(tilec_command tilec_llvm)
endif()
add_executable(Tilec::tilec_command ALIAS tilec_command)
target_compile_definitions(tilec_subcommands PRIVATE TILEC_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 doubles its compile time and saves nothing that a user can measure.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
