#include "services/output/event_file.h"

#include <fmt/core.h>
#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <cmath>
#include <optional>
#include <set>
#include "services/json/json.h"
#include "services/json/utf8.h"
#include "services/model/sample.h"
#include "services/output/protobuf.h"

namespace trainledger::output {
namespace {

using protobuf::Field;
using protobuf::field_of;
using protobuf::take_field;

// A record is its length, that length's checksum, an Event in protobuf, and the Event's checksum.
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = 8 + kChecksumBytes;
constexpr uint64_t kLargestRecord = uint64_t{1} << 20U;

static_assert(std::endian::native == std::endian::little);

template <class T>
T fixed(std::string_view bytes) {
  T value{};
  if (bytes.size() >= sizeof value) bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// Whether the bytes end in the masked CRC-32C of those before.
bool is_sound(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  const std::string_view content = bytes.substr(0, bytes.size() - kChecksumBytes);
  crc.process_bytes(content.data(), content.size());
  return std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8U ==
         fixed<uint32_t>(bytes.substr(bytes.size() - kChecksumBytes));
}

// Empty unless the tensor is one float or double.
std::string scalar_of(std::string_view tensor) {
  enum { kType = 1, kContent = 4, kFloats = 5, kDoubles = 6, kFloat = 1, kDouble = 2 };
  const uint64_t type = field_of(tensor, kType).number;
  std::string_view bytes = field_of(tensor, kContent).bytes;
  if (bytes.empty()) bytes = field_of(tensor, type == kFloat ? kFloats : kDoubles).bytes;
  if (type == kFloat && bytes.size() == sizeof(float)) return fmt::format("{}", fixed<float>(bytes));
  return type == kDouble && bytes.size() == sizeof(double) ? fmt::format("{}", fixed<double>(bytes)) : "";
}

}  // namespace

bool EventFileReader::is_event_file(std::string_view first_bytes) {
  return first_bytes.size() >= kHeaderBytes && is_sound(first_bytes.substr(0, kHeaderBytes));
}

void EventFileReader::read(std::string_view bytes, std::vector<Scalar>& scalars) {
  if (damaged_) return;
  unread_ += bytes;
  std::string_view rest = unread_;
  for (;;) {
    const size_t skipped = std::min<uint64_t>(to_skip_, rest.size());
    rest.remove_prefix(skipped);
    to_skip_ -= skipped;
    if (rest.size() < kHeaderBytes) break;
    const auto length = fixed<uint64_t>(rest);
    damaged_ = !is_event_file(rest) || length > INT64_MAX;
    if (damaged_) break;
    const uint64_t size = kHeaderBytes + length + kChecksumBytes;
    if (length <= kLargestRecord && rest.size() < size) break;
    if (const std::string_view record = rest.substr(kHeaderBytes, length + kChecksumBytes);
        length <= kLargestRecord && is_sound(record))
      read_event(record.substr(0, length), scalars);
    to_skip_ = size;
  }
  unread_.erase(0, damaged_ ? unread_.size() : unread_.size() - rest.size());
}

void EventFileReader::read_event(std::string_view event, std::vector<Scalar>& scalars) {
  enum {
    kWallTime = 1,
    kStep = 2,
    kSummary = 5,
    kValue = 1,
    kTag = 1,
    kSimpleValue = 2,
    kTensor = 8,
    kMetadata = 9,
    kPlugin = 1
  };
  const Scalar place{fixed<double>(field_of(event, kWallTime).bytes),
                     static_cast<int64_t>(field_of(event, kStep).number)};
  std::string_view summary = field_of(event, kSummary).bytes;
  while (const auto value = take_field(summary)) {
    if (value->id != kValue) continue;
    const std::string tag = to_utf8(field_of(value->bytes, kTag).bytes);
    const std::string_view plugin =
        field_of(field_of(field_of(value->bytes, kMetadata).bytes, kPlugin).bytes, kPlugin).bytes;
    const bool is_other = std::ranges::count(other_tags_, tag) > 0;
    if (is_other || tag.empty() || tag.size() > kMaxMetricTextBytes) continue;
    if (!plugin.empty() && plugin != "scalars") {
      if (other_tags_.size() < kMaxMetrics) other_tags_.push_back(tag);
      continue;
    }
    const std::string_view simple = field_of(value->bytes, kSimpleValue).bytes;
    std::string text = simple.size() == sizeof(float) ? fmt::format("{}", fixed<float>(simple))
                                                      : scalar_of(field_of(value->bytes, kTensor).bytes);
    if (!text.empty()) scalars.push_back({place.wall_time, place.step, tag, std::move(text)});
  }
}

std::string scalar_lines(const std::vector<Scalar>& scalars) {
  std::string lines;
  std::set<std::string_view> tags;
  int64_t step = 0;
  for (const Scalar& scalar : scalars) {
    if (scalar.tag == "step" || scalar.tag == "timestamp") continue;
    constexpr size_t kTagsInLine = 100;
    if (lines.empty() || scalar.step != step || tags.contains(scalar.tag) || tags.size() >= kTagsInLine) {
      tags.clear();
      step = scalar.step;
      lines += fmt::format(R"({}{{"step":{},"timestamp":{:.3f})", lines.empty() ? "" : "}\n", scalar.step,
                           std::isfinite(scalar.wall_time) ? scalar.wall_time : 0);
    }
    tags.insert(scalar.tag);
    lines += fmt::format(R"(,{}:"{}")", dump(scalar.tag), scalar.value);
  }
  return lines.empty() ? lines : lines + "}\n";
}

}  // namespace trainledger::output
