find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilec_command ${sources})
set_target_properties(tilec_command PROPERTIES OUTPUT_NAME tilec)
target_link_libraries(tilec_command PRIVATE tilec tilec_internal CLI11::CLI11)
if(TARGET tilec_llvm)
  add_dependencies(tilec_command tilec_llvm)
endif()
add_executable(Tilec::tilec_command ALIAS tilec_command)
target_compile_definitions(tilec_command PRIVATE TILEC_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 doubles its compile time and saves nothing that a user can measure.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
