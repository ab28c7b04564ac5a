tilec_add_sources(layout scalars schedule sync variants)
