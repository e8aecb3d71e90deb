#include "services/local/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "services/model/strings.h"

namespace trainledger::local {
namespace {

// Sizes by starting offset.
std::map<int64_t, int64_t> list_segments(const system::Path& directory) {
  std::map<int64_t, int64_t> segments;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(directory, error)) {
    const auto start = parse_integer(file.path().filename().string());
    const auto size = static_cast<int64_t>(file.file_size(error));
    if (start && !error) segments[*start] = size;
  }
  return segments;
}

}  // namespace

OutputWriter::OutputWriter(system::Path directory, int64_t segment_bytes)
    : directory_(std::move(directory)), segment_bytes_(segment_bytes) {
  system::make_private_directory(directory_);
  if (const auto segments = list_segments(directory_); !segments.empty()) std::tie(start_, size_) = *segments.rbegin();
  file_ = system::File(directory_ / std::to_string(start_), O_WRONLY | O_CREAT | O_APPEND);
}

void OutputWriter::append(std::string_view bytes) {
  if (size_ >= segment_bytes_) {
    start_ += std::exchange(size_, 0);
    file_ = system::File(directory_ / std::to_string(start_), O_WRONLY | O_CREAT | O_APPEND);
    for (auto segments = list_segments(directory_); segments.size() > kOutputSegments;
         segments.erase(segments.begin())) {
      ::unlink((directory_ / std::to_string(segments.begin()->first)).c_str());
    }
  }
  file_.write(bytes);
  size_ = std::max<int64_t>(::lseek(file_.get(), 0, SEEK_END), 0);
}

OutputSlice read_output(const system::Path& directory, int64_t offset, size_t limit, bool finished) {
  OutputSlice slice{.end = offset};
  for (const auto& [start, size] : list_segments(directory)) {
    if (start + size <= slice.end) continue;
    if (slice.bytes.size() < limit) {
      const system::File file(directory / std::to_string(start), O_RDONLY);
      slice.end = std::max(slice.end, start);
      ::lseek(file.get(), slice.end - start, SEEK_SET);
      const std::string bytes = file.read(limit - slice.bytes.size()).value_or("");
      slice.bytes += bytes;
      slice.end += static_cast<int64_t>(bytes.size());
    }
    slice.more = slice.bytes.size() == limit;
  }
  // A line longer than the limit is passed on in pieces.
  const size_t whole = slice.bytes.find_last_of("\r\n") + 1;
  if (slice.more ? whole > 0 : !finished) {
    slice.end -= static_cast<int64_t>(slice.bytes.size() - whole);
    slice.bytes.resize(whole);
  }
  return slice;
}

int64_t tail_offset(const system::Path& directory, size_t lines, size_t limit) {
  const auto segments = list_segments(directory);
  if (segments.empty()) return 0;
  const int64_t end = segments.rbegin()->first + segments.rbegin()->second;
  const OutputSlice slice =
      read_output(directory, std::max<int64_t>(end - static_cast<int64_t>(limit), 0), 2 * limit, /*finished=*/true);
  return slice.end - static_cast<int64_t>(last_lines(slice.bytes, lines).size());
}

}  // namespace trainledger::local
