tilec_add_sources(syntax text python kernel)
tilec_embed_scripts(kernel/dialect.cpp library/portable.py)
