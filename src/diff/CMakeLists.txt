tilec_add_sources()

find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)
target_include_directories(tilec SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
# dtl 1.20 has a const member function that assigns a field. Clang accepts it only while it is not instantiated.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set_source_files_properties(line_matching.cpp TARGET_DIRECTORY tilec PROPERTIES COMPILE_OPTIONS
                              "-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20")
endif()

# The report's style and scripts are compiled in, so that a page needs no other file.
set(scripts report/rows.js report/layouts.js report/summary.js report/page.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/report.css ${scripts})
file(READ report/report.css report_style)
set(report_script "")
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  string(APPEND report_script "${text}")
endforeach()
configure_file(report/assets.cpp.in report_assets.cpp @ONLY)
target_sources(tilec PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cpp)
