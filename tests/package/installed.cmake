# Unpacks a CPack archive away from the checkout, and builds and runs both example projects against it.
# BUILD is the build folder, and CXX and FLAGS are what it was compiled with.

macro(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch} COMMAND_ERROR_IS_FATAL ANY)
endmacro()

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE)
run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -G TGZ -B ${scratch} -D CPACK_PACKAGE_FILE_NAME=unpacked)
file(ARCHIVE_EXTRACT INPUT ${scratch}/unpacked.tar.gz DESTINATION ${scratch})
set(prefix "${scratch}/moved here")
file(RENAME ${scratch}/unpacked ${prefix})

foreach(example driver plugin)
  run(${CMAKE_COMMAND} -S ${prefix}/share/doc/Tilec/examples/${example} -B ${example} -DCMAKE_PREFIX_PATH=${prefix}
      -DCMAKE_CXX_COMPILER=${CXX} "-DCMAKE_CXX_FLAGS=${FLAGS}")
  run(${CMAKE_COMMAND} --build ${example})
endforeach()

run(${CMAKE_COMMAND} -E env TILELANG_PASS_DIFF=html TILELANG_PASS_DIFF_OUTPUT=reports driver/driver)
file(GLOB reports ${scratch}/reports/pass_diff_quarter*.html)
file(STRINGS "${reports}" mentions REGEX MultiplyByReciprocals)
if(NOT mentions)
  message(FATAL_ERROR "the driver's report lacks its own pass")
endif()

run(${prefix}/bin/tilec run ${prefix}/share/doc/Tilec/examples/matmul.py -D M=20 -D N=24 -D K=40 -D block_M=16 -D block_N=16
    --plugin plugin/libscalar_backend.so --target scalar --check)
file(REMOVE_RECURSE ${scratch})
