tilec_add_sources(syntax text python kernel host)
tilec_embed_scripts(kernel/dialect.cpp library/portable.py library/mathematics.py library/vectors.py)
