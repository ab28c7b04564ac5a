add_test(NAME package.installed COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCXX=${CMAKE_CXX_COMPILER}
                                        "-DFLAGS=${CMAKE_CXX_FLAGS}" -P ${CMAKE_CURRENT_LIST_DIR}/installed.cmake)
add_test(NAME package.kernels COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DPYTHON=${TILEC_PYTHON}
                                      -P ${CMAKE_CURRENT_LIST_DIR}/kernels.cmake)
add_test(NAME package.python COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DPYTHON=${TILEC_PYTHON}
                                     -P ${PROJECT_SOURCE_DIR}/tests/python/staged.cmake)
set_tests_properties(package.installed package.kernels package.python PROPERTIES RESOURCE_LOCK install_manifest)

# Built here too, so that the linters see them.
add_library(example_projects OBJECT ${PROJECT_SOURCE_DIR}/docs/examples/driver/driver.cpp
            ${PROJECT_SOURCE_DIR}/docs/examples/plugin/scalar_backend.cpp)
target_link_libraries(example_projects PRIVATE tilec_testing)

include(${PROJECT_SOURCE_DIR}/tests/python/tilelang.cmake)
foreach(name IN ITEMS command jit pytorch)
  add_test(NAME package.python.${name} COMMAND ${python} ${PROJECT_SOURCE_DIR}/tests/python/test_${name}.py)
  # The debug allocator stops a program that calls Python without the interpreter's lock.
  set_tests_properties(package.python.${name} PROPERTIES ENVIRONMENT PYTHONMALLOC=debug)
endforeach()
add_test(NAME package.python.webgpu COMMAND ${python} ${PROJECT_SOURCE_DIR}/tests/python/test_webgpu.py)
set_tests_properties(package.python.webgpu PROPERTIES SKIP_RETURN_CODE 69)
