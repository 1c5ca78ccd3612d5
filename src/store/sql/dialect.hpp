// The SQL and the error codes that differ between databases.
//
// SQL text here may hold parameters (:name) and marks: @table, @report(x) around the one number
// that the caller wants to hear back, @concat(a@then b), and the SqlTokens @now, @clock,
// @read_only, @greatest, @least, @find and @length.
#pragma once

#include "base/export.hpp"
#include "store/sql/query.hpp"

#include <exception>

namespace caslock::store {

enum class Fault {
    contended,         ///< Another transaction was in the way, and nothing was written.
    duplicate,         ///< Another session has just created the row or the table.
    unavailable,       ///< The outcome is unknown, and the connection is not to be used again.
    not_sent,          ///< The server cannot take a write now. The connection is good.
    read_only,         ///< Nothing was written, and another server may be the primary by now.
    unready,           ///< Nothing was written. A new connection may work; a refusal if that lasts.
    too_many_clients,  ///< The server or the account is at a limit. Nothing was written.
    refused,           ///< Trying again will not help.
    denied,            ///< The same, for want of a privilege on the table.
    missing,           ///< The table.
    mismatch,          ///< The table has other columns.
};

struct Sql {
    std::string text{};
    /// A letter for each column of the result: t for text, n for a number, c for @now, and r for
    /// @read_only.
    std::string columns{};
};

/// How a batch takes the inputs that differ from row to row.
enum class BatchForm {
    json,    ///< :batch is an array with an array for each row.
    arrays,  ///< Each is a parameter, as PostgreSQL writes an array.
    lists,   ///< Each is a list of MySQL's literals in the statement's text.
};

/// An edit as SQL, for the rows that the input `name` names. It must not wait for a locked row for
/// long. Its `where` must be a condition of the write itself, since a server may ignore a locking
/// clause.
struct EditSql {
    Query query{};
    std::string batch{};  ///< A FROM item, named i, with the inputs of many rows; or empty.
    std::string set{};    ///< For an insert, the values.
    std::string where{};
    std::string version{};  ///< The new one.
    std::string columns{};  ///< Of an insert.

    [[nodiscard]] bool many() const { return !batch.empty(); }
    [[nodiscard]] WakeUp wake_up() const {
        return query.has(Capability::notifications) ? query.wake_up : WakeUp::none;
    }
};

/// A statement for the application's own session, whose settings are unknown. It keeps writers off
/// the row that matches `where`, and gives one row unless `expiry` has passed.
struct PortableFence {
    std::string where;
    std::string expiry;
    Capabilities capabilities{};
    /// Whether a row lock holds off no other node.
    bool several_writers{};

    /// Whether it must change the row, since a share lock may not hold.
    [[nodiscard]] bool writes() const {
        return several_writers || !capabilities.has(Capability::skip_locked);
    }
};

/// Why a write finds no row to change, other than an open transaction.
enum class Obstacle { none, standby, row_security };

class CASLOCK_FOR_DRIVERS Dialect {
public:
    struct SqlTokens {
        std::string_view now;        ///< Microseconds since the epoch, fixed during a statement.
        std::string_view clock;      ///< The same, but read after any wait for the table's lock.
        std::string_view read_only;  ///< 1 if this session must not write, else 0.
        std::string_view greatest;
        std::string_view least;
        std::string_view find;    ///< Where its second argument starts in its first, from 1; or 0.
        std::string_view length;  ///< Of a text, in whichever unit is cheapest.
        std::string_view concat;  ///< A function's name, or nothing.
        std::string_view then;    ///< What stands between its arguments.
        std::string_view number_parameter;  ///< Around the parameter {}, to give it a type.
        std::string_view report;            ///< A function's name, or nothing.
        char quote;
        std::string_view share_lock;  ///< Ends a SELECT that keeps writers off its rows.
        /// For a session whose character set is unknown: the UTF-8 of the column {} in hex, and the
        /// text that :name holds, or :hex in hex.
        std::string_view to_hex;
        std::string_view exact_name;
    };

    virtual ~Dialect() = default;

    /// Which templates in schema/routines fit it; or empty.
    [[nodiscard]] virtual std::string_view routine_language() const { return {}; }

    [[nodiscard]] virtual SqlTokens tokens(Capabilities capabilities) const = 0;
    [[nodiscard]] virtual BatchForm batch_form(Query /*query*/) const { return BatchForm::json; }
    /// A FROM item, named i, with the column in_<key> for each of these inputs.
    [[nodiscard]] virtual std::string batch(std::span<const rules::Input> inputs,
                                            Query query) const = 0;
    /// How a batch refers to one of them.
    [[nodiscard]] virtual std::string batch_input(rules::Input input, Query /*query*/) const {
        return "in_" + std::string{input.key};
    }

    /// These return the name and version of each row written. Or else they return no rows, and the
    /// connection tells their count and what they all reported. Such a batch must write all of its
    /// rows that exist or none, since a count does not tell which.
    [[nodiscard]] virtual Sql update(const EditSql& edit) const = 0;
    /// Leaves existing rows alone: with no error if it has Capability::on_conflict.
    [[nodiscard]] virtual Sql insert(const EditSql& edit) const = 0;
    /// Where a batch writes all of its rows or none: gives the names of those that it could write.
    [[nodiscard]] virtual Sql find_writable(const EditSql& /*edit*/) const { return {}; }
    [[nodiscard]] virtual bool writes_all_or_none() const { return false; }
    /// Whether an insert neither fails nor waits at a row that exists, even a locked one.
    [[nodiscard]] virtual bool insert_passes_rows(Capabilities capabilities) const {
        return capabilities.has(Capability::on_conflict);
    }
    /// Deletes the rows that match, but for locked ones.
    [[nodiscard]] virtual std::string purge(std::string_view where) const = 0;

    /// Blocks on the wake-up lock `ahead`, with no logged error at the limit. Unless `own` is
    /// empty, it first takes that in place of any other.
    [[nodiscard]] virtual std::string wait(const WakeUps::Wait& /*wait*/) const { return {}; }
    [[nodiscard]] virtual std::string give_up_wake_up() const { return {}; }
    /// Where a write returns no rows: a term that adds 0 to its version, and does this with the
    /// wake-up lock :wake.
    [[nodiscard]] virtual std::string_view wake_up_term(WakeUp /*what*/) const { return {}; }
    /// See Traits.
    [[nodiscard]] virtual std::size_t longest_chain() const { return Traits{}.longest_chain; }

    [[nodiscard]] virtual std::string fence(const PortableFence& fence) const = 0;
    /// Whether a statement that locks a row sees past its transaction's snapshot, with no error.
    [[nodiscard]] virtual bool locks_past_snapshot() const { return false; }
    /// A statement that locks a row in the application's transaction, in the form to send.
    [[nodiscard]] virtual std::string for_application(std::string statement) const {
        return statement;
    }
    /// An expression for this text in any character set, in which no driver sees a placeholder.
    [[nodiscard]] virtual std::string literal(std::string_view text) const = 0;

    /// Reads a numeric column; as -1 if it can hold something else, and does.
    [[nodiscard]] virtual std::string number(std::string_view column) const {
        return std::string{column};
    }

    /// What to send in place of the statement of queries.cpp, if anything. These have no other
    /// form:
    /// - Op::find_tables, where sessions may see different tables under one name, gives each schema
    ///   in which :table is a lock table or would hide one, with 2 if it is on the search path, 1
    ///   if not, and 3 if it is no lock table; and with 0, the schema that a new table goes to.
    /// - Op::find_obstacle gives the Obstacle to writing the row :name.
    /// - Op::has_functions gives 1 if SQL sessions can take this table's locks, or else 0; and the
    ///   id of the server's process.
    /// - Op::sessions gives those of the lock :name, or of all if that is empty, by name.
    /// - Op::find_routines gives the name and the label of each routine beside the table whose name
    ///   begins with caslock_. On MySQL that is in :schema, unless it is empty.
    /// - Op::has_runs gives 1 if the table :table is beside the lock table, or else 0; and @now.
    [[nodiscard]] virtual std::optional<Sql> replace(Query /*query*/) const { return std::nullopt; }
    /// A statement of schema/*.sql that asks less of the server; or the same one.
    [[nodiscard]] virtual std::string simplify_ddl(std::string statement) const {
        return statement;
    }

    [[nodiscard]] virtual Fault classify(const std::exception& error) const = 0;
    /// Whether the server lacks something that the statement uses, and so wrote nothing.
    [[nodiscard]] virtual bool is_unsupported(const std::exception& /*error*/) const {
        return false;
    }
};

}  // namespace caslock::store
