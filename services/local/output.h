#pragma once

#include <vector>

#include "services/system/files.h"

// A container's output: files named by the offset of their first byte, of which the oldest are dropped.
namespace trainledger::local {

inline constexpr int64_t kOutputSegmentBytes = int64_t{16} << 20U;
inline constexpr size_t kOutputSegments = 4;

class OutputWriter {
 public:
  explicit OutputWriter(system::Path directory, int64_t segment_bytes = kOutputSegmentBytes);

  // A full disk loses output, but does not stop the training.
  void append(std::string_view bytes);

 private:
  system::Path directory_;
  int64_t segment_bytes_;
  int64_t start_ = 0;
  int64_t size_ = 0;
  system::File file_;
};

struct OutputSlice {
  std::string bytes;
  int64_t end = 0;  // The offset after them.
  bool more = false;
};

// At most `limit` bytes from `offset`, or from the oldest that is kept. Unless `finished`, a last partial line is held
// back.
OutputSlice read_output(const system::Path& directory, int64_t offset, size_t limit, bool finished);

// The offset of the last `lines` lines, within the last `limit` bytes.
int64_t tail_offset(const system::Path& directory, size_t lines, size_t limit);

}  // namespace trainledger::local
