#pragma once

#include <vector>

#include "services/model/time.h"
#include "services/system/files.h"

// A container's output: segments named by the offset of their first byte, of which the oldest are dropped.
// Beside each, OFFSET.times says when its parts were written.
namespace trainledger::local {

inline constexpr int64_t kOutputSegmentBytes = int64_t{16} << 20U;
inline constexpr size_t kOutputSegments = 4;
// While their samples have not been taken, this many are kept.
inline constexpr size_t kUnreadSegments = 256;

class OutputWriter {
 public:
  explicit OutputWriter(system::Path directory, size_t most_segments = kOutputSegments,
                        int64_t segment_bytes = kOutputSegmentBytes);

  // A full disk loses output, but does not stop the training.
  void append(std::string_view bytes);

 private:
  void open_segment();

  system::Path directory_;
  size_t most_segments_;
  int64_t segment_bytes_;
  int64_t start_ = 0;
  int64_t size_ = 0;
  system::File file_;
  system::File times_;
  Millis written_at_ = 0;
};

struct OutputSlice {
  std::string bytes;
  int64_t end = 0;  // The offset after them.
  bool more = false;
};

// At most `limit` bytes from `offset`, or from the oldest that is kept. Unless `finished`, a last partial line is held
// back.
OutputSlice read_output(const system::Path& directory, int64_t offset, size_t limit, bool finished);

// The slice's lines, each with the time at which it began; 0 where that is not known.
TimedLines timed_lines(const system::Path& directory, const OutputSlice& slice);

// Drops the segments that end by `offset`, but never the newest kOutputSegments.
void drop_read_output(const system::Path& directory, int64_t offset);

// The offset of the last `lines` lines, within the last `limit` bytes.
int64_t tail_offset(const system::Path& directory, size_t lines, size_t limit);

}  // namespace trainledger::local
