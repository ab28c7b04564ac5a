tilec_add_sources()

find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)
target_include_directories(tilec SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
# dtl 1.20 has a const member function that assigns a field. Clang accepts it only while it is not instantiated.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set_source_files_properties(line_matching.cpp TARGET_DIRECTORY tilec PROPERTIES COMPILE_OPTIONS
                              "-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20")
endif()
