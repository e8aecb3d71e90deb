#pragma once

#include <string>
#include <vector>

// Snapshots of jobs' code. They are kept beside the log, and are no part of it. Each namespace has its own.
namespace trainledger::storage {

struct CodeChange {
  std::string ns;
  std::string digest;
  std::string content;             // Empty removes a snapshot, with the parts that no other has.
  std::vector<std::string> parts;  // Of a snapshot's root: itself, and what it lists.
};

}  // namespace trainledger::storage
