#pragma once

#include <cstdint>
#include <string>

// Pods' output on a cluster. It is kept beside the log, and is no part of it.
namespace trainledger::storage {

// In bytes of text, before compression.
struct OutputBudget {
  int64_t job = int64_t{64} << 20U;
  int64_t store = int64_t{1} << 30U;
};

// What a container has printed since the last piece.
struct OutputPiece {
  std::string stream;
  std::string pod;  // Its UID.
  std::string container;
  std::string lines;   // Whole ones.
  std::string cursor;  // The source's place after them.
  bool ended = false;  // There will be no more.
  OutputBudget budget;
};

// A run of a container's lines. Where one does not start at the end of the one before, a budget made a cut.
struct OutputRow {
  int64_t start = 0;
  std::string lines;
  std::string cursor;
  bool ended = false;

  int64_t end() const { return start + std::ssize(lines); }
};

struct OutputQuery {
  std::string stream;
  std::string pod;
  std::string container;
  int64_t offset = 0;
  bool backwards = false;  // The last row that starts before `offset`; else the first that ends after it.
};

}  // namespace trainledger::storage
