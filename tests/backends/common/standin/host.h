#pragma once

// What a kernel that was compiled against a stand-in header sees of the fibers that run it.

struct tl_host {
  static constexpr int kSlotBytes = 128;

  alignas(16) unsigned group[4];
  unsigned index;  ///< of the running thread
  unsigned lanes;  ///< in a warp
  /// Returns when all threads of the block that still run have called it.
  void (*barrier)();
  /// Lets the other warps run.
  void (*sleep)();
  /// Posts some bytes, and returns when the warp's other lanes have posted theirs, with a slot for each lane, empty for
  /// one that posted nothing.
  const char* (*exchange)(const void* bytes, unsigned count);
};
