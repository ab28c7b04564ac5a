tilec_add_sources(layout sync variants)
