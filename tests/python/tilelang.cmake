# TileLang's interface, imported from the build folder.

set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python TILEC_COMMAND=$<TARGET_FILE:tilec_command>
           ${TILEC_PYTHON} -B)
foreach(name IN ITEMS aliases autotune helpers names passes tracing)
  add_test(NAME package.python.${name} COMMAND ${python} ${CMAKE_CURRENT_LIST_DIR}/test_${name}.py)
endforeach()
add_test(NAME package.python.traced_as_loaded COMMAND ${python} ${CMAKE_CURRENT_LIST_DIR}/traced_as_loaded.py
                                                      ${PROJECT_SOURCE_DIR}/tests/kernels)
add_test(NAME package.python.stubs COMMAND ${python} ${PROJECT_SOURCE_DIR}/tools/python/stubs/make --check)

# The launchers for AMD and Apple, with a mock in place of PyTorch.
set(mocked ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_LIST_DIR}/mocks PYTHONMALLOC=debug)
add_test(NAME package.python.rocm COMMAND ${mocked} MOCK_HIP_ARCH=gfx942 MOCK_HIP_LIBRARY=$<TARGET_FILE:mock_hip>
                                          ${TILEC_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/test_rocm.py)
add_test(NAME package.python.metal COMMAND ${mocked} MOCK_METAL=$<TARGET_FILE:stand_in>
                                           ${TILEC_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/test_metal.py)
