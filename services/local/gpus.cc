#include "services/local/gpus.h"

#include <filesystem>

namespace trainledger::local {

Devices devices_named(std::string_view visible) {
  Devices devices;
  for (const auto part : split(visible, ',')) {
    const std::string name(trim(part));
    if (!name.starts_with("GPU-") && !name.starts_with("MIG-") && parse_integer(name).value_or(-1) < 0) break;
    if (std::ranges::count(devices, name) == 0) devices.push_back(name);
  }
  return devices;
}

Devices find_gpus(std::optional<int64_t> count) {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    Devices devices = devices_named(visible);
    if (count) devices.resize(std::min<size_t>(devices.size(), *count));
    return devices;
  }
  int64_t found = 0;
  std::error_code unreadable;
  for (const auto& file : std::filesystem::directory_iterator("/dev", unreadable)) {
    const std::string name = file.path().filename();
    found += name.starts_with("nvidia") && parse_integer(name.substr(6)) ? 1 : 0;
  }
  // CUDA numbers the devices that it can open from 0, whatever their files are called.
  Devices devices;
  for (int64_t i = 0; i < count.value_or(found); ++i) devices.push_back(std::to_string(i));
  return devices;
}

std::optional<std::map<std::string, Devices>> assign_gpus(const std::vector<const Pod*>& pods, const Devices& pool,
                                                          const std::set<std::string>& taken) {
  Devices free = pool;
  std::erase_if(free, [&](const std::string& device) { return taken.contains(device); });
  const auto share = [&](const Pod* pod) { return std::min<size_t>(pod->gpus, pool.size()); };
  size_t demand = 0;
  for (const Pod* pod : pods) demand += share(pod);
  if (free.size() < std::min(demand, pool.size())) return std::nullopt;
  std::map<std::string, Devices> assigned;
  size_t next = 0;
  for (const Pod* pod : pods) {
    for (size_t i = 0; i < share(pod); ++i) assigned[pod->uid].push_back(free[next++ % free.size()]);
  }
  return assigned;
}

}  // namespace trainledger::local
