#pragma once

#include "store/connection/connection.hpp"
#include "store/connection/database_clock.hpp"

#include <atomic>

namespace caslock::store {

inline constexpr int format_version = 1;

/// Finds the one table that a name means, and creates what is missing of it. Thread-safe.
class Schema {
public:
    struct Wanted {
        TableName table;
        std::string_view ddl;
        bool only_on_search_path;
        bool may_create;
        bool plain = false;  ///< No view, and no options for the table.
        /// For a table that is given with no schema. Such a URL is often the application's own, so
        /// it does not show that a second table is wanted.
        std::string url_schema{};

        /// Where the table is, as far as the caller has said.
        [[nodiscard]] TableName named() const {
            return {table.schema.empty() ? url_schema : table.schema, table.name};
        }
    };
    enum class Found {
        nothing,
        part,  ///< The table, but not its format.
        whole,
        created,
    };

    Schema(Wanted wanted, DatabaseClock& clock)
        : wanted_{std::move(wanted)},
          clock_{clock},
          table_{wanted_.named()},
          may_have_view_{!wanted_.plain} {}

    /// Points the connection at the table. It sends DDL only if something is missing and `access`
    /// allows it, and is safe when many do so at once. Throws Error if the name is ambiguous or
    /// would mean a second table, the table cannot be created, or its format is newer; and
    /// otherwise Failure.
    Found prepare(Connection& connection, Access access, Instant deadline);
    /// Throws Error if a table that is missing must not be created.
    void require_creatable() const;

    /// Creates the table of runs, which only those who record need. Throws as prepare() does.
    void create_runs(Connection& connection, Access access, Instant deadline) const;
    /// Adds a column that a table of runs from release 1.1 lacks. Throws as prepare() does.
    void add_to_runs(std::string_view column, Connection& connection, Access access,
                     Instant deadline) const;

    /// The name that prepare() looks for in every schema; empty if it does not.
    [[nodiscard]] std::string_view sought() const;
    /// Where the table was last found, or would be created.
    [[nodiscard]] TableName table() const;

private:
    /// In the order of the DDL.
    enum class Part { table, meta, format, view, none };
    struct Choice {
        TableName table;
        /// Where a table of this session's own would be, if the chosen one is elsewhere.
        std::optional<TableName> own{};
    };

    Choice choose(Connection& connection, Access access, Instant deadline);
    [[nodiscard]] std::optional<Result> probe_whole(Connection& connection, Instant deadline) const;
    Part first_missing(Connection& connection, const Choice& choice, Access access,
                       Instant deadline);
    void create(Connection& connection, const TableName& table, Part first, Access access,
                Instant deadline);

    const Wanted wanted_;
    DatabaseClock& clock_;
    mutable std::mutex mutex_;
    TableName table_;
    bool found_ = false;
    // Until the server rejects them.
    std::atomic<bool> may_have_view_;
    std::atomic<bool> has_catalog_ = true;
};

}  // namespace caslock::store
