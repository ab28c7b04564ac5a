tilec_add_sources()

find_package(nlohmann_json 3 REQUIRED)
target_link_libraries(tilec PRIVATE nlohmann_json::nlohmann_json)
