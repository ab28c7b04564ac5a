tilec_add_sources(emit module passes runtime variants)
tilec_embed_scripts(emit/code.cpp library/basics.wgsl library/int64.wgsl library/math.wgsl)
tilec_embed_scripts(module/module_writer.cpp library/launcher.js)
