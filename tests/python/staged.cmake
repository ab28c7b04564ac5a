# Lays the Python package out as a wheel would, from the build folder BUILD, and runs its tests with PYTHON.

set(site ${BUILD}/python_package)
file(REMOVE_RECURSE ${site})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../../tools/python/tilec DESTINATION ${site})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --component python --prefix ${site} COMMAND_ERROR_IS_FATAL ANY)
set(ENV{PYTHONPATH} ${site})
execute_process(COMMAND ${PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/test_package.py COMMAND_ERROR_IS_FATAL ANY)
