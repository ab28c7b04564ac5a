tilec_add_sources(ops passes runtime)
