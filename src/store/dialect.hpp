// The SQL and the error codes that differ between databases.
//
// SQL text here may hold parameters (:name) and these marks: @table, @now, @greatest, @least,
// @find,
// @version for the version before an update, and @report(x) around the one number that the caller
// wants to hear back.
#pragma once

#include "store/store.hpp"

#include <exception>

namespace caslock::store {

enum class Fault {
    contended,    ///< Another transaction was in the way, and nothing was written.
    unavailable,  ///< The outcome is unknown, and the connection is not to be used again.
    refused,
    missing,   ///< The table.
    mismatch,  ///< The table has other columns.
};

/// Whether the values of a statement are parameters, or columns in_<key> of a JSON :batch.
enum class Shape { one, many };

struct Input {
    std::string_view key;
    std::size_t max_bytes;  ///< 0 for a number.
};

struct Sql {
    std::string text{};
    /// A letter for each column of the result: t for text, n for a number.
    std::string columns{};
};

/// A write to the rows that the input `name` names. It must not wait for a locked row for long.
struct Write {
    Shape shape{};
    std::span<const Input> inputs{};
    Durability durability{};
    std::string set{};    ///< For an insert, the values.
    std::string where{};  ///< For an insert, the columns.
    /// Gives the id of the waiter to notify, or ''. Empty if there is never one.
    std::string_view wake{};
    bool grants{};  ///< The caller needs each row's new version, as its token.
};

class Dialect {
public:
    struct Words {
        std::string_view now;  ///< Microseconds since the epoch, fixed during a statement.
        std::string_view greatest;
        std::string_view least;
        std::string_view find;    ///< Where its second argument starts in its first, from 1; or 0.
        std::string_view report;  ///< A function's name, or nothing.
        char quote;
        std::string_view share_lock;  ///< Ends a SELECT that keeps writers off its rows.
    };

    virtual ~Dialect() = default;

    [[nodiscard]] virtual Words words() const = 0;
    /// A FROM item, named i, with a row for each object of :batch.
    [[nodiscard]] virtual std::string batch(std::span<const Input> inputs) const = 0;

    /// These return the name and version of each row written. Or else they return no rows, and the
    /// connection tells their count and what they all reported.
    [[nodiscard]] virtual Sql update(const Write& write) const = 0;
    /// Leaves existing rows alone, with no error.
    [[nodiscard]] virtual Sql insert(const Write& write) const = 0;
    /// Deletes the rows that match, but for locked ones.
    [[nodiscard]] virtual std::string purge(std::string_view where) const = 0;

    /// Reads a numeric column; as -1 if it can hold something else, and does.
    [[nodiscard]] virtual std::string number(std::string_view column) const {
        return std::string{column};
    }

    [[nodiscard]] virtual Fault classify(const std::exception& error) const = 0;
};

const Dialect& sqlite_dialect();
const Dialect& postgresql_dialect();
const Dialect& mysql_dialect();
const Dialect& mariadb_dialect();

}  // namespace caslock::store
