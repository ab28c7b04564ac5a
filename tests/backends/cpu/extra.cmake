if(TARGET tilec_llvm)
  add_dependencies(${program} tilec_llvm)
endif()

add_library(emulated MODULE ${CMAKE_CURRENT_LIST_DIR}/plugin/emulated.cpp)
target_link_libraries(emulated PRIVATE tilec tilec_internal)
target_compile_definitions(emulated PRIVATE TILEC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(emulated PRIVATE -O0)
