#pragma once

#include "services/server/options.h"

// How this user's clients find the service of a SQLite store, and start one if there is none. In the store's data
// directory a service holds `service.lock` and writes `service.json`; each client holds a share of `users.lock`.
namespace trainledger::server {

struct Presence {
  std::string url;
  bool on_demand = false;
};

// Nothing unless a service has announced itself, and still runs.
std::optional<Presence> presence_of(const StoreOptions& store);

// It holds for as long as the result is kept.
system::File announce(const StoreOptions& store, const Presence& presence);

// Keeps a service that was started on demand running for as long as it lives.
class Hold {
 public:
  explicit Hold(const StoreOptions& store);
  const Presence& service() const { return service_; }
  // Starts it again if it has died.
  void revive() const { find_or_start(); }

 private:
  Presence find_or_start() const;

  StoreOptions store_;
  system::File share_;
  Presence service_;
};

// While the result is kept, new clients wait. It is not open if any client has a Hold.
system::File shut_out_clients(const StoreOptions& store);

}  // namespace trainledger::server
