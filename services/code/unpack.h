#pragma once

#include <functional>
#include <map>

#include "services/system/files.h"
#include "services/system/http_client.h"

namespace trainledger::code {

// Gives the compressed part of that digest.
using PartSource = std::function<std::string(const std::string& digest)>;

// A job's own snapshot, from the service that takes its reports at `report_url`. A short outage is waited out.
PartSource parts_from_service(const std::string& report_url, const std::string& token, const std::string& authority);

// The time of its last change, by path, of each file that a job finds in its directory at the start.
using Placed = std::map<std::string, Millis>;

// Writes a snapshot into a directory, and then calls `finish`; unless both were done there before. It follows no link,
// so nothing is written elsewhere.
void unpack(const std::string& digest, const PartSource& source, const system::Path& directory,
            const std::function<void(Placed&)>& finish = nullptr);

// Frees the room of the files that are still as they were unpacked.
void remove_unpacked(const system::Path& directory);

// Tells what was unpacked into a directory from what its job has written since.
class UnpackedFiles {
 public:
  explicit UnpackedFiles(const system::Path& directory);
  bool has(const std::string& path, Millis modified_at) const;

 private:
  Placed placed_;
};

}  // namespace trainledger::code
