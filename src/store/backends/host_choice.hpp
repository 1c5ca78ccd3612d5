// The choice among the hosts of a URL.
#pragma once

#include "store/connection/connection.hpp"

#include <span>

namespace caslock::store {

/// What a server has said of itself, from the worst to the best.
enum class Standing {
    replica,
    primary,  ///< But this session could not commit a write there.
    takes_writes,
};

struct Candidate {
    std::unique_ptr<Connection> connection;
    Standing standing;
    std::string identity;  ///< The same for two addresses of one server.
};

/// Called when a connection to a cluster's node is closed because it failed, on any thread.
using OnBroken = std::function<void()>;

/// Finds the one host that takes writes, and remembers it. Thread-safe.
class CASLOCK_FOR_DRIVERS HostChoice {
public:
    struct Host {
        std::string description;
        /// Throws Failure.
        std::function<Candidate(OnBroken)> connect;
    };

    /// `cure` says what to do about a second host that takes writes.
    explicit HostChoice(std::string_view cure);

    /// If no host takes writes, another still serves those who only look. Throws Failure.
    [[nodiscard]] std::unique_ptr<Connection> connect(std::span<const Host> hosts) const;

private:
    struct Memory;
    struct Reached;

    Failure visit(std::span<const Host> hosts, std::vector<Reached>& reached) const;
    Reached& choose(std::span<const Host> hosts, std::vector<Reached>& reached) const;

    std::string_view cure_;
    std::shared_ptr<Memory> memory_;  // Connections may outlive this object, and they share it.
};

}  // namespace caslock::store
