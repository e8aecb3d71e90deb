#include "tests/bench/serving.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "services/system/files.h"

namespace trainledger::test {
namespace {

constexpr const char* kToken = "benchmark";

void require(bool holds, const std::string& complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

void read_more(int descriptor, std::string& unread) {
  static std::array<char, 1U << 16U> block;
  const ssize_t count = ::read(descriptor, block.data(), block.size());
  require(count > 0, "the server has gone");
  unread.append(block.data(), count);
}

// Where the body begins, once the whole response is there; else 0.
size_t body_start(const std::string& response) {
  constexpr std::string_view kLength = "Content-Length: ";
  const size_t blank = response.find("\r\n\r\n");
  if (blank == std::string::npos) return 0;
  const size_t length = std::strtoul(&response[response.find(kLength) + kLength.size()], nullptr, 10);
  return response.size() == blank + 4 + length ? blank + 4 : 0;
}

}  // namespace

ServiceProcess::ServiceProcess(const std::string& store_path) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("trainledger");
  const std::string token = fmt::format("TRAINLEDGER_TOKEN={}", kToken);
  const std::array<const char*, 7> arguments = {program.c_str(), "serve",   "--listen",
                                                "127.0.0.1:0",   "--store", store_path.c_str()};
  const std::array<const char*, 2> environment = {token.c_str()};
  std::array<int, 2> ends{};
  require(::pipe2(ends.data(), O_CLOEXEC) == 0, "no pipe");
  const system::File output(ends[0]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const int failure = ::posix_spawn(&pid_, program.c_str(), &actions, nullptr, const_cast<char**>(arguments.data()),
                                    const_cast<char**>(environment.data()));
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  require(failure == 0, "cannot start " + program);
  std::string url;
  while (!url.ends_with('\n')) read_more(output.get(), url);
  port_ = static_cast<uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
}

ServiceProcess::~ServiceProcess() {
  ::kill(pid_, SIGTERM);
  ::waitpid(pid_, nullptr, 0);
}

double ServiceProcess::peak_mib() const {
  const std::string status = system::read_file(fmt::format("/proc/{}/status", pid_)).value();
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

std::string http_request(const std::string& method, const std::string& target, const std::string& body) {
  return fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{}",
                     method, target, kToken, body.size(), body);
}

std::string send_all(uint16_t port, const std::vector<std::string>& requests, int64_t total) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  std::vector<system::File> sockets;
  std::vector<pollfd> waiting;
  int64_t sent = 0;
  const auto send_next = [&](size_t i) { require(sent++ >= total || sockets[i].write(requests[i]), "cannot send"); };
  for (size_t i = 0; i < requests.size(); ++i) {
    const int descriptor = sockets.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    require(::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "cannot connect");
    waiting.push_back({descriptor, POLLIN, 0});
    send_next(i);
  }
  std::vector<std::string> unread(requests.size());
  for (int64_t answered = 0;;) {
    require(::poll(waiting.data(), waiting.size(), 60'000) > 0, "no answer");
    for (size_t i = 0; i < waiting.size(); ++i) {
      if (waiting[i].revents == 0) continue;
      read_more(waiting[i].fd, unread[i]);
      const size_t start = body_start(unread[i]);
      if (start == 0) continue;
      require(unread[i].starts_with("HTTP/1.1 200"), unread[i]);
      if (++answered == total) return unread[i].substr(start);
      unread[i].clear();
      send_next(i);
    }
  }
}

}  // namespace trainledger::test
