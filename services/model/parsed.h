#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>

namespace trainledger {

// A JSON value as it was written, beside what the core reads in it. The core carries the text and never looks into it.
// The text is spelt as `dump` spells it, so equal values have equal bytes. It never changes, and copies share it.
template <class T>
class Parsed {
 public:
  using Reading = T;

  Parsed() = default;
  explicit Parsed(std::string text, T reading = {})
      : both_(text == "null" ? nullptr : std::make_shared<const Both>(std::move(text), std::move(reading))) {}

  bool is_null() const { return both_ == nullptr; }
  std::string_view text() const { return both_ ? std::string_view(both_->first) : "null"; }

  // Null reads as the defaults.
  const T& operator*() const {
    static const T kDefaults{};
    return both_ ? both_->second : kDefaults;
  }
  const T* operator->() const { return &**this; }

  bool operator==(const Parsed& other) const { return both_ == other.both_ || text() == other.text(); }

 private:
  using Both = std::pair<std::string, T>;
  std::shared_ptr<const Both> both_;
};

// One in which the core reads nothing.
using JsonText = Parsed<std::monostate>;

}  // namespace trainledger
