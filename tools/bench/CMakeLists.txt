add_library(tilec_bench MODULE bridge.cpp)
target_link_libraries(tilec_bench PRIVATE tilec tilec_internal)

add_executable(tilec_diff_files diff_files.cpp)
target_link_libraries(tilec_diff_files PRIVATE tilec tilec_internal)

add_executable(tilec_launch_costs launch_costs.cpp)
target_link_libraries(tilec_launch_costs PRIVATE tilec tilec_internal)
