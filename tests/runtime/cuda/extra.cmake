# Stand-ins for the driver and NVRTC. The test program links them, so they are what the library finds by those names.
foreach(library cuda nvrtc)
  add_library(mock_${library} SHARED ${CMAKE_CURRENT_LIST_DIR}/mock/${library}.cpp)
  target_link_libraries(mock_${library} PRIVATE tilec_internal)
  target_compile_options(mock_${library} PRIVATE -O0 ${mock_options})
  set_target_properties(mock_${library} PROPERTIES OUTPUT_NAME ${library} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock)
  target_link_libraries(${program} PRIVATE mock_${library})
endforeach()
set_target_properties(mock_cuda PROPERTIES SOVERSION 1)
set_target_properties(mock_nvrtc PROPERTIES SOVERSION 13)
target_compile_definitions(mock_nvrtc PRIVATE MOCK_MAJOR=13)

add_library(mock_older_nvrtc SHARED ${CMAKE_CURRENT_LIST_DIR}/mock/nvrtc.cpp)
target_link_libraries(mock_older_nvrtc PRIVATE tilec_internal)
target_compile_options(mock_older_nvrtc PRIVATE -O0 ${mock_options})
target_compile_definitions(mock_older_nvrtc PRIVATE MOCK_MAJOR=12)
set_target_properties(mock_older_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 12
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock/older)
add_dependencies(${program} mock_older_nvrtc tilec_command)
