tilec_add_sources()
