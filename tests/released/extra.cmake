find_package(nlohmann_json 3 REQUIRED)
target_link_libraries(${program} PRIVATE nlohmann_json::nlohmann_json)
