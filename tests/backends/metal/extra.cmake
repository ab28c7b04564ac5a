add_dependencies(${program} stand_in tilec_command)
