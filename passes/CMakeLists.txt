tilec_add_sources(layout schedule sync variants)
