add_library(mock_hip SHARED ${CMAKE_CURRENT_LIST_DIR}/mock/hip_runtime.cpp)
target_compile_options(mock_hip PRIVATE ${mock_options})
set_target_properties(mock_hip PROPERTIES OUTPUT_NAME amdhip64
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock_rocm/lib)
add_dependencies(${program} stand_in mock_hip tilec_command)

add_test(NAME rocm.main_loops COMMAND python3 -B ${CMAKE_CURRENT_LIST_DIR}/main_loops.py $<TARGET_FILE:tilec_command>)
