add_library(planted_bugs MODULE ${CMAKE_CURRENT_LIST_DIR}/plugin/planted_bugs.cpp)
target_link_libraries(planted_bugs PRIVATE tilec tilec_internal)
target_compile_options(planted_bugs PRIVATE -O0)
add_dependencies(debug_tests planted_bugs)
