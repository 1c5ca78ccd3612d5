// The backends that every suite runs over. `tools/servers --help` says how they are chosen.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace caslock::test {

enum class Engine { sqlite, postgresql, mysql };

struct Backend {
    std::string name;
    Engine engine{};
    /// What tools/servers calls its server. Empty if that cannot start it.
    std::string server{};
    /// What tools/cluster calls it. Empty if it is not one of those.
    std::string cluster{};
    /// Whether its URL forces the plain dialect.
    bool plain{};
    /// Whether its server has every capability, and a first lock makes the view.
    bool complete{};

    [[nodiscard]] bool is_server() const { return engine != Engine::sqlite; }
    /// The shared server's URL. Throws if there is none: a missing server is never a skip.
    [[nodiscard]] std::string url() const;
    /// `url`, in this backend's dialect.
    [[nodiscard]] std::string in_dialect(const std::string& url) const;
    /// All that the shared server has logged, also for other tests: look for your table's name.
    [[nodiscard]] std::string log() const;
};

std::ostream& operator<<(std::ostream& out, const Backend& backend);

[[nodiscard]] Backend backend_named(std::string_view name);
/// The backends of this run.
[[nodiscard]] std::vector<Backend> all_backends();
/// Those of them that are reached over a socket.
[[nodiscard]] std::vector<Backend> server_backends();
/// Those of them that run on a server of today, which CTest starts.
[[nodiscard]] std::vector<Backend> usual_servers();
/// Those of `among` that are complete.
[[nodiscard]] std::vector<Backend> complete_backends(std::vector<Backend> among = all_backends());
/// Those of them that tools/cluster starts; by default, Galera.
[[nodiscard]] std::vector<Backend> cluster_backends();
/// Those of them with these names.
[[nodiscard]] std::vector<Backend> backends(std::initializer_list<std::string_view> names);

}  // namespace caslock::test
