tilec_add_sources(ops runtime)
