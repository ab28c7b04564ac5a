tilec_add_sources(syntax text python kernel)
