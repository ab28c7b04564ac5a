# A compiler driver that links Tilec. It uses an installed Tilec (set CMAKE_PREFIX_PATH), or else builds one from
# the repository named by -DTILEC_GIT_URL=...
cmake_minimum_required(VERSION 3.25)
project(TilecDriver LANGUAGES CXX)

if(TILEC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Tilec GIT_REPOSITORY ${TILEC_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Tilec)
else()
  find_package(Tilec REQUIRED)
endif()

add_executable(driver driver.cpp)
target_link_libraries(driver PRIVATE Tilec::tilec)
