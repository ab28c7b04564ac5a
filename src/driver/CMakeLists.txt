tilec_add_sources()

# The kernel cache tells one build of the library from another by this.
target_link_options(tilec PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--build-id>)

set_property(SOURCE c_api.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS TILEC_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH from_lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE tune.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS
             TILEC_INSTALLED_COMMAND="${from_lib_to_bin}/tilec")
