#include "tests/bench/serving.h"

// Boost 1.74 needs <utility> before asio in C++20.
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <thread>

namespace trainledger::test {
namespace {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;
using Answer = http::response<http::string_body>;

struct Connection {
  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  http::request<http::string_body> request;
};

void serve(const std::shared_ptr<Connection>& connection, const Answer& answer) {
  connection->request = {};
  http::async_read(connection->socket, connection->buffer, connection->request,
                   [connection, &answer](boost::system::error_code unread, size_t) {
                     if (unread) return;
                     http::async_write(connection->socket, answer,
                                       [connection, &answer](boost::system::error_code unsent, size_t) {
                                         if (!unsent) serve(connection, answer);
                                       });
                   });
}

}  // namespace

struct BareServer::Implementation {
  Answer answer{http::status::ok, 11};
  boost::asio::io_context io{1};
  tcp::acceptor acceptor{io, {boost::asio::ip::address_v4::loopback(), 0}};
  std::jthread thread;

  void accept() {
    acceptor.async_accept([this](boost::system::error_code, tcp::socket socket) {
      socket.set_option(tcp::no_delay(true));
      serve(std::make_shared<Connection>(Connection{std::move(socket)}), answer);
      accept();
    });
  }
};

BareServer::BareServer(const std::string& body) : implementation_(std::make_unique<Implementation>()) {
  Implementation& server = *implementation_;
  server.answer.body() = body;
  server.answer.prepare_payload();
  server.accept();
  server.thread = std::jthread([&server] { server.io.run(); });
}

BareServer::~BareServer() { implementation_->io.stop(); }

uint16_t BareServer::port() const { return implementation_->acceptor.local_endpoint().port(); }

}  // namespace trainledger::test
