#include "services/local/output.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include <map>

#include <ranges>
#include "services/engine/clock.h"
#include "services/model/strings.h"
#include "services/output/long_lines.h"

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

struct Stamp {
  int64_t offset = 0;
  Millis time = 0;
};

system::Path times_file(const system::Path& directory, int64_t segment) {
  return directory / (std::to_string(segment) + ".times");
}

void drop_segments(const system::Path& directory, size_t keep, int64_t before) {
  auto segments = list_segments(directory);
  for (; segments.size() > keep && std::next(segments.begin())->first <= before; segments.erase(segments.begin())) {
    ::unlink((directory / std::to_string(segments.begin()->first)).c_str());
    ::unlink(times_file(directory, segments.begin()->first).c_str());
  }
}

// From the last one at or before `from`.
void read_stamps(const system::Path& path, int64_t from, int64_t to, std::vector<Stamp>& stamps) {
  const system::File file(path, O_RDONLY);
  const auto stamp_at = [&](int64_t index) {
    Stamp stamp;
    const auto count = ::pread(file.get(), &stamp, sizeof stamp, index * int64_t{sizeof stamp});
    return count == sizeof stamp ? stamp : Stamp{INT64_MAX, 0};
  };
  const auto indexes =
      std::views::iota(int64_t{0}, std::max<int64_t>(::lseek(file.get(), 0, SEEK_END), 0) / int64_t{sizeof(Stamp)});
  const auto after =
      std::ranges::partition_point(indexes, [&](int64_t index) { return stamp_at(index).offset <= from; });
  for (int64_t index = std::max<int64_t>(static_cast<int64_t>(after - indexes.begin()) - 1, 0);; ++index) {
    const Stamp stamp = stamp_at(index);
    if (stamp.offset >= to) return;
    stamps.push_back(stamp);
  }
}

}  // namespace

OutputWriter::OutputWriter(system::Path directory, size_t most_segments, int64_t segment_bytes)
    : directory_(std::move(directory)), most_segments_(most_segments), segment_bytes_(segment_bytes) {
  system::make_private_directory(directory_);
  if (const auto segments = list_segments(directory_); !segments.empty()) std::tie(start_, size_) = *segments.rbegin();
  open_segment();
}

void OutputWriter::open_segment() {
  file_ = system::File(directory_ / std::to_string(start_), O_WRONLY | O_CREAT | O_APPEND);
  times_ = system::File(times_file(directory_, start_), O_WRONLY | O_CREAT | O_APPEND);
  written_at_ = 0;
}

void OutputWriter::append(std::string_view bytes) {
  if (size_ >= segment_bytes_) {
    start_ += std::exchange(size_, 0);
    open_segment();
    drop_segments(directory_, most_segments_, INT64_MAX);
  }
  if (const Stamp stamp{start_ + size_, engine::wall_time()}; std::exchange(written_at_, stamp.time) != stamp.time)
    times_.write({reinterpret_cast<const char*>(&stamp), sizeof stamp});
  file_.write(bytes);
  size_ = std::max<int64_t>(::lseek(file_.get(), 0, SEEK_END), 0);
}

void drop_read_output(const system::Path& directory, int64_t offset) {
  drop_segments(directory, kOutputSegments, offset);
}

TimedLines timed_lines(const system::Path& directory, const OutputSlice& slice) {
  int64_t offset = slice.end - std::ssize(slice.bytes);
  std::vector<Stamp> stamps = {{}};
  for (const auto& [start, size] : list_segments(directory)) {
    if (start + size > offset && start < slice.end)
      read_stamps(times_file(directory, start), offset, slice.end, stamps);
  }
  TimedLines lines;
  auto stamp = stamps.begin();
  for (std::string_view rest = slice.bytes; !rest.empty();) {
    while (stamp + 1 != stamps.end() && stamp[1].offset <= offset) ++stamp;
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    lines.emplace_back(stamp->time, line);
    rest.remove_prefix(line.size());
    offset += std::ssize(line);
  }
  return lines;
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
  // A bar's redraw is ended only by the next one, but has come whole once it shows its pace.
  const bool ends_in_bar = slice.bytes.ends_with("it/s]") || slice.bytes.ends_with("s/it]");
  size_t whole = ends_in_bar ? slice.bytes.size() : std::max(slice.bytes.rfind('\n') + 1, slice.bytes.rfind('\r') + 1);
  if (slice.more && whole == 0) whole = output::safe_cut(slice.bytes);
  if (slice.more || !finished) {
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
