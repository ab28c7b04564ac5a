add_library(mock_hip MODULE ${CMAKE_CURRENT_LIST_DIR}/mock/hip_runtime.cpp)
target_compile_options(mock_hip PRIVATE ${mock_options})
set_target_properties(mock_hip PROPERTIES OUTPUT_NAME amdhip64
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock_rocm/lib)
add_dependencies(${program} stand_in mock_hip tilec_command)
