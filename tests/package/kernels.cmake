# Builds and runs the example cmake-kernels against an installed tree, away from the checkout. BUILD is the build folder.

macro(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

macro(expect)
  if(NOT (${ARGN}))
    message(FATAL_ERROR "expected: ${ARGN}\nafter this output:\n${output}")
  endif()
endmacro()

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE)
set(prefix ${scratch}/prefix)
set(project "${scratch}/my project")
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${prefix})
file(COPY ${prefix}/share/doc/Tilec/examples/cmake-kernels/ DESTINATION ${project})
run(${CMAKE_COMMAND} -S ${project} -B build -DCMAKE_PREFIX_PATH=${prefix})

run(${CMAKE_COMMAND} -E env TILELANG_PASS_DIFF=html TILELANG_PASS_DIFF_OUTPUT=${scratch}/reports
    ${CMAKE_COMMAND} --build build --target layer)
foreach(kernel linear activate)
  file(GLOB reports ${scratch}/reports/pass_diff_${kernel}_*.html)
  expect(reports)
endforeach()

run(build/layer)
expect(output MATCHES "the layer is right")
run(ldd build/layer)
expect(output MATCHES "libc" AND NOT output MATCHES "libtilec|LLVM|nvrtc")

# An edit to an imported module reaches the program.
file(WRITE ${project}/activations.py "def leaky_relu(x, slope):\n    return x\n")
run(${CMAKE_COMMAND} --build build --target layer)
execute_process(COMMAND ${scratch}/build/layer ERROR_VARIABLE output)
expect(output MATCHES "the result is wrong")

# Another folder and no cache give the same bytes.
run(${prefix}/bin/tilec compile ${prefix}/share/doc/Tilec/examples/cmake-kernels/kernels.py --kernel linear
    -D inputs=192 -D outputs=256 --target cpu --no-cache --emit object -o linear.o)
run(${CMAKE_COMMAND} -E compare_files linear.o build/layer_kernels/linear.o)
run(${CMAKE_COMMAND} -E compare_files linear.h build/layer_kernels/linear.h)
file(STRINGS ${scratch}/linear.o paths REGEX "/tmp|${scratch}|${BUILD}")
expect(NOT paths)

# Python runs a file that is beyond the loader.
file(READ ${project}/activations.py edited)
file(READ ${project}/CMakeLists.txt lists)
string(REPLACE "FILE kernels.py" "FILE kernels.py PYTHON ${PYTHON}" lists "${lists}")
file(WRITE ${project}/CMakeLists.txt "${lists}")
file(READ ${prefix}/share/doc/Tilec/examples/cmake-kernels/activations.py activations)
file(WRITE ${project}/activations.py "${activations}\nexec('leaky_relu = leaky_relu')\nprint('run by Python', flush=True)\n")
run(${CMAKE_COMMAND} -E env PYTHONPATH=${BUILD}/python ${CMAKE_COMMAND} --build build --target layer ERROR_VARIABLE printed)
expect(printed MATCHES "run by Python")
run(build/layer)
expect(output MATCHES "the layer is right")
file(WRITE ${project}/activations.py "${edited}")

# A project in C++ alone, with a library of one kernel for two targets.
file(WRITE ${project}/CMakeLists.txt [[
cmake_minimum_required(VERSION 3.25)
project(Both LANGUAGES CXX)
find_package(Tilec REQUIRED)
tilec_add_kernel(variants FILE kernels.py KERNEL activate NAME keep TARGETS cpu llvm)
add_executable(both both.cpp)
target_link_libraries(both variants)
]])
file(WRITE ${project}/both.cpp [[
#include "keep.h"
int main() {
  float y = -2;
  return keep_cpu(&y, 0, 1, nullptr) != 0 || keep_llvm(&y, 0, 1, nullptr) != 0 || y != -2;
}
]])
run(${CMAKE_COMMAND} -S ${project} -B both -DCMAKE_PREFIX_PATH=${prefix})
run(${CMAKE_COMMAND} --build both)
run(both/both)
file(REMOVE_RECURSE ${scratch})
