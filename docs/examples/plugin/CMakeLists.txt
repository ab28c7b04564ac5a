# A back end for a new kind of target, as a plug-in:  tilec run FILE --plugin libscalar_backend.so --target scalar
cmake_minimum_required(VERSION 3.25)
project(TilecPlugin LANGUAGES CXX)

if(NOT TARGET Tilec::tilec)
  find_package(Tilec REQUIRED)
endif()

add_library(scalar_backend MODULE scalar_backend.cpp)
target_link_libraries(scalar_backend PRIVATE Tilec::tilec)
