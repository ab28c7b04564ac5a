add_dependencies(${program} stand_in)
