tilec_add_sources()

# The kernel cache tells one build of the library from another by this.
target_link_options(tilec PRIVATE LINKER:--build-id)
