#include "src/support/platform.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#ifdef __APPLE__

#include <crt_externs.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <pthread.h>
#include <sys/sysctl.h>

#include <thread>

namespace tilec {

std::string build_identity() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&build_identity), &library);
  const auto* header = static_cast<const mach_header_64*>(library.dli_fbase);
  const auto* next = reinterpret_cast<const char*>(header + 1);
  for (uint32_t n = 0; n < header->ncmds; ++n) {
    const auto* command = reinterpret_cast<const load_command*>(next);
    if (command->cmd == LC_UUID) return {next, command->cmdsize};
    next += command->cmdsize;
  }
  return {};
}

std::string own_executable() {
  std::array<char, 4096> path{};
  uint32_t size = path.size();
  _NSGetExecutablePath(path.data(), &size);
  return path.data();
}

std::string processor_name() {
  std::array<char, 256> name{};
  size_t size = name.size() - 1;
  sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0);
  return name.data();
}

char** environment_variables() { return *_NSGetEnviron(); }

uint64_t thread_number() {
  uint64_t number = 0;
  pthread_threadid_np(nullptr, &number);
  return number;
}

bool lists_descriptors(const std::string& folder) { return folder == "/dev/fd"; }

timespec modification_time(const struct stat& file) { return file.st_mtimespec; }

std::optional<std::array<int, 2>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return std::nullopt;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return ends;
}

void end_with_parent() {
  std::thread([parent = getppid()] {
    while (getppid() == parent) sleep(1);
    raise(SIGKILL);
  }).detach();
}

}  // namespace tilec

#else

#include <link.h>
#include <sys/prctl.h>

#include <algorithm>
#include <fstream>
#include <span>

namespace tilec {
namespace {

int collect_own_notes(dl_phdr_info* info, size_t /*size*/, void* notes) {
  const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&collect_own_notes) - info->dlpi_addr;
  const auto holds_here = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_here)) return 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* start = reinterpret_cast<const char*>(info->dlpi_addr + segment.p_vaddr);
    static_cast<std::string*>(notes)->append(start, segment.p_memsz);
  }
  return 1;
}

}  // namespace

std::string build_identity() {
  std::string notes;
  dl_iterate_phdr(collect_own_notes, &notes);
  return notes;
}

std::string own_executable() { return "/proc/self/exe"; }

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  std::string line;
  while (std::getline(facts, line) && !line.starts_with("model name") && !line.starts_with("CPU part")) line.clear();
  const size_t colon = line.find(": ");
  return colon != std::string::npos ? line.substr(colon + 2) : "";
}

char** environment_variables() { return environ; }

uint64_t thread_number() { return gettid(); }

bool lists_descriptors(const std::string& folder) { return folder.starts_with("/proc/"); }

timespec modification_time(const struct stat& file) { return file.st_mtim; }

std::optional<std::array<int, 2>> make_socket_pair() {
  std::array<int, 2> ends{};
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? std::optional(ends) : std::nullopt;
}

void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

}  // namespace tilec

#endif
