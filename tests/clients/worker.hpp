// A program that does with one language's client what it is told. It reads lines `TAG VERB ARG...`,
// runs them concurrently, and answers each with `TAG ANSWER` or `TAG error KIND MESSAGE`. The last
// argument is the rest of the line. CLIENT and LOCK are the tags of an `open` and an `acquire`.
//
//     open TIMEOUT_MS URL                     ok, with a pool of four connections
//     close CLIENT                            ok
//     acquire CLIENT LEASE_MS WAIT_MS NAME    busy, or granted TOKEN and at a loss `TAG lost`
//     cancel LOCK                             ok, and the acquire fails as `cancelled`
//     held LOCK                               true or false
//     keep LOCK MS                            ok
//     write LOCK SQL                          ok, once SQL has committed under the fence
//     release LOCK                            ok
#pragma once

#include "support/process.hpp"

#include <caslock/types.hpp>

namespace caslock::test {

using namespace std::chrono_literals;

using Tag = std::string;
using std::chrono::milliseconds;

inline constexpr milliseconds no_limit{-1};
/// Load cannot make it run out, and no test can pass by waiting until it has.
inline constexpr milliseconds long_lease{10min};

/// For one thread at a time.
class Worker {
public:
    explicit Worker(std::string language);

    [[nodiscard]] const std::string& language() const { return language_; }
    [[nodiscard]] const Process& process() const { return process_; }
    /// Kills it with SIGKILL, and starts another.
    void replace();

    Tag send(const std::string& command);
    [[nodiscard]] bool has_answered(const Tag& tag) const;
    /// Waits for it, or throws.
    [[nodiscard]] std::string answer(const Tag& tag) const;
    /// The answer without its token or message, such as "granted" or "error lost".
    [[nodiscard]] std::string outcome(const Tag& tag) const;
    std::string ask(const std::string& command) { return outcome(send(command)); }

    Tag open(const std::string& url, milliseconds timeout = 30s);
    void close_clients();
    Tag request(const Tag& client, const std::string& name, milliseconds wait = 0ms,
                milliseconds lease = long_lease);
    /// Waits for the grant, or throws.
    Tag acquire(const Tag& client, const std::string& name, milliseconds lease = long_lease);
    [[nodiscard]] Token token(const Tag& lock) const;
    [[nodiscard]] bool told_of_loss(const Tag& lock) const;

private:
    std::string language_;
    Process process_;
    int last_tag_{};
    std::vector<Tag> clients_;
};

}  // namespace caslock::test
