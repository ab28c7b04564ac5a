add_dependencies(command_tests tilec_command planted_bugs)

# The kernels of tests/kernels against NumPy, through the command: one test for each target and engine.
function(tilec_check_has_numpy result candidate)
  execute_process(COMMAND ${candidate} -c "import numpy" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(TILEC_PYTHON python3 VALIDATOR tilec_check_has_numpy)
if(NOT TILEC_PYTHON)
  message(WARNING "No python3 with NumPy was found, so the kernels.* tests will fail")
endif()

function(tilec_add_kernel_test target engine)
  string(REPLACE ":" "_" name "kernels.${target}.${engine}")
  add_test(NAME ${name} COMMAND ${TILEC_PYTHON} ${PROJECT_SOURCE_DIR}/tests/kernels/run.py
                                --tilec $<TARGET_FILE:tilec_command> --target ${target} --engine ${engine} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 69 PROCESSORS 2)
endfunction()

tilec_add_kernel_test(cpu ref)
tilec_add_kernel_test(cpu sim)
tilec_add_kernel_test(cpu native)
tilec_add_kernel_test(cuda:sm_80 sim)
tilec_add_kernel_test(cuda:sm_90a sim)
tilec_add_kernel_test(cuda native)
tilec_add_kernel_test(cuda:sm_90a native ${PROJECT_SOURCE_DIR}/tests/kernels/tier3)
tilec_add_kernel_test(rocm:gfx942 sim)
tilec_add_kernel_test(metal sim --cases 1)
tilec_add_kernel_test(qemu:cpu:neon native --plugin $<TARGET_FILE:emulated> --cases 1 ${PROJECT_SOURCE_DIR}/tests/kernels/tier1)

# The manual's examples of low precision and of layers, in the same way.
foreach(run IN ITEMS "cpu;native" "cuda;native" "cuda:sm_80;sim" "cuda:sm_90a;sim" "rocm:gfx942;sim")
  list(POP_FRONT run target engine)
  string(REPLACE ":" "_" name "examples.${target}.${engine}")
  add_test(NAME ${name} COMMAND ${TILEC_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/kernels/run.py --tilec $<TARGET_FILE:tilec_command>
                                --target ${target} --engine ${engine} ${PROJECT_SOURCE_DIR}/tests/docs/example_cases.py)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 69 PROCESSORS 2)
endforeach()

# The emitted HIP and MSL, run on the host through stand-in headers.
set(stand_in --plugin $<TARGET_FILE:stand_in> --cases 1 ${PROJECT_SOURCE_DIR}/tests/kernels/tier1)
foreach(name IN ITEMS double_rounding view_aliasing warp_of_32)
  list(APPEND stand_in_regressions ${PROJECT_SOURCE_DIR}/tests/kernels/regressions/${name}.py)
endforeach()
tilec_add_kernel_test(standin:rocm:gfx942 native ${stand_in})
tilec_add_kernel_test(standin:metal native ${stand_in})
foreach(target IN ITEMS rocm:gfx942 metal)
  string(REPLACE ":" "_" name "kernels.standin_${target}.regressions")
  add_test(NAME ${name} COMMAND ${TILEC_PYTHON} ${PROJECT_SOURCE_DIR}/tests/kernels/run.py --tilec $<TARGET_FILE:tilec_command>
                                --target standin:${target} --plugin $<TARGET_FILE:stand_in> ${stand_in_regressions})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 69 PROCESSORS 2)
endforeach()

add_test(NAME speed_debugger COMMAND ${TILEC_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/cost/test_speed_debugger.py
                                     $<TARGET_FILE:tilec_command>)
add_test(NAME editor COMMAND nvim --headless --clean -n -c "luafile ${PROJECT_SOURCE_DIR}/tests/editor/test.lua")
set_tests_properties(editor PROPERTIES ENVIRONMENT TILEC_COMMAND=$<TARGET_FILE:tilec_command> TIMEOUT 120)
add_test(NAME docs COMMAND ${TILEC_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/docs/test_docs.py ${PROJECT_BINARY_DIR}
                           ${CMAKE_CXX_COMPILER})

# Random Python through CPython and through the file loader.
add_test(NAME differential COMMAND ${TILEC_PYTHON} ${PROJECT_SOURCE_DIR}/tests/differential/run.py
                                   --library $<TARGET_FILE:tilec> --count 600)

# A seeded slice of the random programs, against the reference engine.
function(tilec_add_random_test target engine first count)
  string(REPLACE ":" "_" name "random.${target}.${engine}")
  if("--loops" IN_LIST ARGN)
    string(APPEND name .loops)
  endif()
  add_test(NAME ${name} COMMAND ${TILEC_PYTHON} ${PROJECT_SOURCE_DIR}/tests/random/run.py --tilec $<TARGET_FILE:tilec_command>
                                --target ${target} --engine ${engine} --first ${first} --count ${count} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 69 PROCESSORS 2)
endfunction()

tilec_add_random_test(cpu native 0 60)
tilec_add_random_test(cuda:sm_80 sim 100 200)
tilec_add_random_test(cuda:sm_90a sim 300 200)
tilec_add_random_test(cuda:sm_80 sim 0 30 --loops)
tilec_add_random_test(cuda:sm_90a sim 1000 100 --loops)
tilec_add_random_test(cuda:sm_100a sim 200 60 --loops)
tilec_add_random_test(cuda native 500 50)
tilec_add_random_test(cuda native 200 50 --loops)
tilec_add_random_test(rocm:gfx90a sim 600 20)
tilec_add_random_test(rocm:gfx1100 sim 700 30)
tilec_add_random_test(rocm:gfx950 sim 900 15 --loops)
tilec_add_random_test(rocm:gfx1201 sim 1000 15)
tilec_add_random_test(metal sim 800 20 --shared 20)
add_test(NAME random.mistakes COMMAND ${TILEC_PYTHON} ${PROJECT_SOURCE_DIR}/tests/random/mistakes.py
                                      --tilec $<TARGET_FILE:tilec_command> --count 200)
set_tests_properties(random.mistakes PROPERTIES PROCESSORS 2)

# WebGPU runs on this machine's adapter, in CI a software one. Tint then judges each shader that wgpu was given.
set(kernels ${PROJECT_SOURCE_DIR}/tests/kernels)
set(webgpu ${PROJECT_SOURCE_DIR}/tests/backends/webgpu)
set(shaders ${PROJECT_BINARY_DIR}/webgpu_shaders)
tilec_add_kernel_test(webgpu native ${kernels}/tier1 ${kernels}/tier2 ${kernels}/regressions ${webgpu}/kernels)
tilec_add_kernel_test(webgpu:portable native ${webgpu}/kernels/barriers.py ${kernels}/tier1/softmax_rows.py
                      ${kernels}/tier1/transpose.py ${kernels}/tier2/cumsum.py)
tilec_add_kernel_test(webgpu:subgroups32 sim ${webgpu}/kernels/barriers.py ${kernels}/tier1/reduce_rows.py)
tilec_add_random_test(webgpu native 0 12 --shared 20)
add_test(NAME webgpu.no_old_shaders COMMAND ${CMAKE_COMMAND} -E rm -rf ${shaders})
add_test(NAME webgpu.tint COMMAND ${TILEC_PYTHON} -B ${webgpu}/in_browser.py shaders ${shaders})
add_test(NAME webgpu.modules COMMAND ${TILEC_PYTHON} -B ${webgpu}/in_browser.py modules $<TARGET_FILE:tilec_command>)
set_tests_properties(webgpu.no_old_shaders PROPERTIES FIXTURES_SETUP no_old_shaders)
set_tests_properties(kernels.webgpu.native kernels.webgpu_portable.native random.webgpu.native PROPERTIES
                     FIXTURES_REQUIRED no_old_shaders FIXTURES_SETUP shaders ENVIRONMENT TILEC_EDIT_SOURCE=${shaders})
set_tests_properties(webgpu.tint PROPERTIES FIXTURES_REQUIRED shaders)
set_tests_properties(webgpu.tint webgpu.modules PROPERTIES SKIP_RETURN_CODE 69 TIMEOUT 300)

# The check that an owner of a card runs, here on the CPU and for a moment only.
add_test(NAME checks.hardware COMMAND ${TILEC_PYTHON} -B ${PROJECT_SOURCE_DIR}/tools/checks/hardware --build ${PROJECT_BINARY_DIR}
                                      --target cpu --seconds 1 --size 128 --report ${PROJECT_BINARY_DIR}/hardware-report.txt)
set_tests_properties(checks.hardware PROPERTIES PROCESSORS 2)
