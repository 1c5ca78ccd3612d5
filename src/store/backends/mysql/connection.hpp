// A session with a server that speaks MySQL's protocol. Both calls throw Failure.
#pragma once

#include "store/backends/mysql/url.hpp"
#include "store/connection/connection.hpp"

namespace caslock::store::mysql {

std::unique_ptr<Connection> connect(const Target& target);

/// Called when a connection to a cluster's node is closed because it failed, on any thread.
using OnBroken = std::function<void()>;

struct Candidate {
    std::unique_ptr<Connection> connection;
    bool takes_writes;
    std::string identity;  ///< The same for two addresses of one server.
};

Candidate connect_to_one_of_several(const Target& target, OnBroken on_broken);

}  // namespace caslock::store::mysql
