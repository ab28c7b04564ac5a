# The Python package. Its extension keeps to the stable ABI, so that one wheel fits every Python from 3.10 on.

find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_Development.Module_FOUND)
  message(WARNING "Python's headers were not found, so the Python package is not built")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tilec)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(tilec_native MODULE)
tilec_add_by_folder(tilec_native ${sources})
target_link_libraries(tilec_native PRIVATE tilec_subcommands Python3::Module)
# With RPATH and not RUNPATH, the interpreter's own path counts too, so that a conda environment keeps its libstdc++.
target_link_options(tilec_native PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags,--exclude-libs=ALL>)
if(TARGET tilec_llvm)
  add_dependencies(tilec_native tilec_llvm)
endif()
target_compile_definitions(tilec_native PRIVATE Py_LIMITED_API=0x030A0000)
set_target_properties(tilec_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so INSTALL_RPATH ${TILEC_ORIGIN}/lib
                                              LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS tilec_native LIBRARY DESTINATION tilec COMPONENT python EXCLUDE_FROM_ALL)

# Links to the sources make the build folder's python/ a place to import the package from.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilec tilec/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilec/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilelang/tilelang.py ${PROJECT_BINARY_DIR}/python/tilelang.py SYMBOLIC)
