// The backends that every suite runs over. `tools/servers --help` says how they are chosen.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace caslock::test {

enum class Engine { sqlite, postgresql, mysql };

struct Backend {
    /// sqlite, postgresql, pgbouncer, mariadb or mysql.
    std::string name;
    Engine engine{};

    [[nodiscard]] bool is_server() const { return engine != Engine::sqlite; }
    /// The shared server's URL. Throws if there is none: a missing server is never a skip.
    [[nodiscard]] std::string url() const;
    /// All that the shared server has logged, also for other tests: look for your table's name.
    [[nodiscard]] std::string log() const;
};

std::ostream& operator<<(std::ostream& out, const Backend& backend);

[[nodiscard]] Backend backend_named(std::string_view name);
/// The backends of this run.
[[nodiscard]] std::vector<Backend> all_backends();
/// Those of them that are reached over a socket.
[[nodiscard]] std::vector<Backend> server_backends();
/// Those of them with these names.
[[nodiscard]] std::vector<Backend> backends(std::initializer_list<std::string_view> names);

}  // namespace caslock::test
