// Runs every block of the device function that the macro FUNCTION names: FILE ADDRESS BYTES X Y Z ARGUMENT...
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

const char* run_block(const uint64_t*, void*, int32_t, int32_t, int32_t, int32_t) __asm__(FUNCTION);
extern const int64_t scratch_bytes __asm__(FUNCTION "_scratch_bytes");

int main(int count, char** words) {
  uint64_t* numbers = calloc(count, sizeof(uint64_t));
  for (int n = 2; n < count; ++n) numbers[n - 2] = strtoull(words[n], NULL, 10);
  if (mmap((void*)numbers[0], numbers[1], PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, open(words[1], O_RDWR), 0) == MAP_FAILED) {
    perror("mmap");
    return 1;
  }
  const uint64_t* grid = numbers + 2;
  void* scratch = aligned_alloc(64, scratch_bytes + 64);
  for (uint64_t block = 0; block < grid[0] * grid[1] * grid[2]; ++block) {
    const char* report = run_block(grid + 3, scratch, block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1], 1);
    if (report != NULL) {
      fputs(report, stderr);
      return 1;
    }
  }
  return 0;
}
