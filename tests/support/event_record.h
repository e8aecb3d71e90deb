#pragma once

#include <bit>
#include <boost/crc.hpp>
#include <string>

namespace trainledger::test {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// One record of a TensorBoard event file.
inline std::string event_record(const std::string& event) {
  const auto checked = [](const std::string& bytes) {
    boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
    crc.process_bytes(bytes.data(), bytes.size());
    return bytes + bytes_of<uint32_t>(std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8U);
  };
  return checked(bytes_of<uint64_t>(event.size())) + checked(event);
}

}  // namespace trainledger::test
