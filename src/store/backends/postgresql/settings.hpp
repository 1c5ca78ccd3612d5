// What a session sets on a server that speaks PostgreSQL's protocol, and learns from it.
#pragma once

#include "store/backends/host_choice.hpp"

namespace caslock::store::postgresql {

struct Settings {
    /// Whether no pooler is between, so that what is left on the session stays with this client.
    bool direct{};
    std::string version{};
    /// Of those that the server has, as they were before this session set any.
    std::map<std::string, std::string, std::less<>> values{};
    /// The rows of Op::find_tables, if they came along.
    std::optional<std::vector<Cells>> tables{};
    /// These come with them, and are about the tables of that name and their runs, in any schema.
    bool unsecured{};  ///< None has row-level security.
    bool has_runs{};

    [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
    /// Empty if the server does not have it.
    [[nodiscard]] std::string_view value(std::string_view name) const;
    [[nodiscard]] bool is_citus() const { return has("citus.shard_count"); }
    /// Whether a commit is confirmed before it is safe, unless the session or statement sets that.
    [[nodiscard]] bool commits_early() const;
};

/// Who the session is, in the terms in which the server can confirm it.
struct Identity {
    int process;
    std::uint16_t local_port;
};

/// One statement, and a second on Citus and openGauss. It sets only what the server has. That
/// statement also finds the tables that are called `sought`, unless that is empty.
Settings configure_session(const Ask& ask, Identity identity, Duration statement_limit, bool plain,
                           std::string_view sought);

Server describe_server(const Settings& settings, bool several_hosts);

struct Role {
    Standing standing = Standing::takes_writes;
    std::string identity{};  ///< See Candidate.
};

/// Asks the server itself, since a pooler's greeting may be from before a failover.
Role find_role(const Ask& ask);

/// What the doctor is told besides Server::unsynced.
std::vector<Hazard> find_hazards(const Ask& ask, const Settings& settings, const TableName& table,
                                 Capabilities capabilities);

}  // namespace caslock::store::postgresql
