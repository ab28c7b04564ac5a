#include "tests/runtime/cuda/mock/mock.h"

namespace {
int count = 0;
}

int mock::compilations() { return count; }

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = MOCK_MAJOR;
  *minor = 0;
  return 0;
}

int nvrtcCreateProgram(std::string** program, const char* source, const char*, int, const void*, const void*) {
  *program = new std::string(source);
  return 0;
}

int nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}

/// The flags, of which the first names the architecture, and the version become the first line.
int nvrtcCompileProgram(std::string* program, int flag_count, const char* const* flags) {
  ++count;
  std::string line;
  for (int n = 0; n < flag_count; ++n) line += std::string(flags[n]) + "|";
  program->insert(0, line + " by NVRTC " + std::to_string(MOCK_MAJOR) + "\n");
  return 0;
}

int nvrtcGetCUBINSize(const std::string* program, size_t* bytes) {
  *bytes = program->size();
  return 0;
}

int nvrtcGetCUBIN(const std::string* program, char* cubin) {
  program->copy(cubin, program->size());
  return 0;
}

int nvrtcGetPTXSize() { return 1; }
int nvrtcGetPTX() { return 1; }
int nvrtcGetProgramLogSize() { return 1; }
int nvrtcGetProgramLog() { return 1; }
}
