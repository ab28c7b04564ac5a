if(TARGET tilec_llvm)
  add_dependencies(${program} tilec_llvm)
endif()
