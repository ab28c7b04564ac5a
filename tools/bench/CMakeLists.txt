add_library(tilec_bench MODULE bridge.cpp)
target_link_libraries(tilec_bench PRIVATE tilec tilec_internal)
