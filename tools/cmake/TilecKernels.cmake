# tilec_add_kernel(<target> FILE <kernel.py> [KERNEL <name>] [NAME <function>] [DEFINES <name=value>...]
#                  [TARGETS <target>...] [INCLUDE_DIRECTORIES <folder>...] [OPTIONS <argument>...]
#                  [PYTHON <interpreter>])
#
# Compiles a kernel at build time and links it into <target>, which is made a static library if it does not exist.
# Sources then include "<function>.h". See shipping.md.

function(tilec_add_kernel target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FILE;KERNEL;NAME;PYTHON" "DEFINES;TARGETS;INCLUDE_DIRECTORIES;OPTIONS")
  if(NOT arg_FILE OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: tilec_add_kernel(<target> FILE <kernel.py> [KERNEL <name>] [NAME <function>] "
                        "[DEFINES <name=value>...] [TARGETS <target>...] [INCLUDE_DIRECTORIES <folder>...] "
                        "[OPTIONS <argument>...] [PYTHON <interpreter>])")
  endif()
  cmake_path(ABSOLUTE_PATH arg_FILE NORMALIZE)
  if(NOT arg_TARGETS)
    set(arg_TARGETS cpu)
  endif()
  if(NOT arg_NAME AND arg_KERNEL)
    string(MAKE_C_IDENTIFIER "${arg_KERNEL}" arg_NAME)
  elseif(NOT arg_NAME)
    cmake_path(GET arg_FILE STEM stem)
    string(MAKE_C_IDENTIFIER "${stem}" arg_NAME)
  endif()

  set(command $<TARGET_FILE:Tilec::tilec_command>)
  if(arg_PYTHON)
    set(command ${arg_PYTHON} -m tilec)
  endif()
  set(arguments ${arg_OPTIONS})
  if(arg_KERNEL)
    list(APPEND arguments --kernel ${arg_KERNEL})
  endif()
  foreach(define IN LISTS arg_DEFINES)
    list(APPEND arguments -D ${define})
  endforeach()
  foreach(imports IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH imports NORMALIZE)
    list(APPEND arguments -I ${imports})
  endforeach()

  # The object's host code is C, which the C++ compiler takes too.
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  if(NOT TARGET ${target})
    add_library(${target} STATIC)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels)
  file(MAKE_DIRECTORY ${folder})
  list(LENGTH arg_TARGETS count)
  foreach(device IN LISTS arg_TARGETS)
    set(function ${arg_NAME})
    if(count GREATER 1)
      string(MAKE_C_IDENTIFIER "${arg_NAME}_${device}" function)
      string(APPEND includes_of_${arg_NAME} "#include \"${function}.h\"\n")
    endif()
    add_custom_command(
      OUTPUT ${folder}/${function}.o ${folder}/${function}.h
      COMMAND ${CMAKE_COMMAND} -E env "CC=${CMAKE_${language}_COMPILER} ${CMAKE_${language}_COMPILER_ARG1}"
              ${command} compile ${arg_FILE} --target ${device} ${arguments} --emit object
              --name ${function} -o ${folder}/${function}.o --depfile ${folder}/${function}.d
      DEPENDS ${arg_FILE} $<TARGET_FILE:Tilec::tilec_command> $<TARGET_FILE:Tilec::tilec>
      DEPFILE ${folder}/${function}.d
      COMMENT "Compiling kernel ${function} for ${device}"
      VERBATIM)
    target_sources(${target} PRIVATE ${folder}/${function}.o ${folder}/${function}.h)
    if(device MATCHES "^(cpu|llvm|c)(:|$)")
      find_package(OpenMP REQUIRED COMPONENTS ${language})
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${OpenMP_${language}_LIBRARIES})
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${OpenMP_${language}_LIBRARIES})
    endif()
  endforeach()
  if(count GREATER 1)
    file(GENERATE OUTPUT ${folder}/${arg_NAME}.h CONTENT "${includes_of_${arg_NAME}}")
  endif()

  # By property, since target_link_libraries would bind the caller to one of its two signatures.
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    set_property(TARGET ${target} APPEND PROPERTY ${property} m pthread ${CMAKE_DL_LIBS})
  endforeach()
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
endfunction()
