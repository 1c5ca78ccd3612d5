#pragma once

#include "support/files.hpp"

#include <string>
#include <vector>

namespace caslock::test {

/// A server of one's own, to crash, freeze or set up differently. It takes a few seconds to create,
/// and is removed at the end. Every call returns once it has taken effect, or throws.
///
///     Server server{"postgresql", {"-c", "default_transaction_isolation=serializable"}};
///     Client client{server.url()};
///     server.crash();
///     server.start();
class Server {
public:
    /// Starts postgresql, pgbouncer (with a postgresql behind it), mariadb or mysql. The options
    /// are as for tools/servers. Files that they name must be readable by the user nobody.
    explicit Server(std::string name, std::vector<std::string> options = {});
    /// Starts a streaming standby of a postgresql. "SELECT pg_promote()" promotes it.
    Server(const Server& primary, std::vector<std::string> options);
    ~Server();

    [[nodiscard]] const std::string& url() const { return url_; }
    /// Holds data, log, pid and port, and the Unix socket.
    [[nodiscard]] std::string home() const { return dir_ / name_; }
    [[nodiscard]] std::string log() const { return read_file(home() + "/log"); }

    /// Starts it again, on the same data and port.
    void start();
    void stop() { control({"stop", name_}); }
    void crash() { control({"crash", name_}); }
    void freeze() { control({"freeze", name_}); }
    void thaw() { control({"thaw", name_}); }

private:
    void control(std::vector<std::string> words);

    TempDir dir_;
    std::string name_;
    std::vector<std::string> options_;
    std::string url_;
};

}  // namespace caslock::test
