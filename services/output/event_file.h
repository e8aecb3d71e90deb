#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trainledger::output {

struct Scalar {
  double wall_time = 0;
  int64_t step = 0;
  std::string tag;
  std::string value;
};

// Reads the scalars of one TensorBoard event file, which it is given in pieces of any size.
class EventFileReader {
 public:
  void read(std::string_view bytes, std::vector<Scalar>& scalars);
  // A record's length was wrong, so nothing after it can be found.
  bool is_damaged() const { return damaged_; }

  static bool is_event_file(std::string_view first_bytes);

 private:
  void read_event(std::string_view event, std::vector<Scalar>& scalars);

  std::string unread_;
  uint64_t to_skip_ = 0;                 // Of a record that is too large to hold a scalar, such as an image.
  std::vector<std::string> other_tags_;  // TensorFlow says only once that a tag's tensors are not scalars.
  bool damaged_ = false;
};

// The scalars as lines of JSON, one for each step, which is how they reach the reader of output.
std::string scalar_lines(const std::vector<Scalar>& scalars);

}  // namespace trainledger::output
