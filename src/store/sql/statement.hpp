// One SOCI statement, run so that a write that it reports has really been committed.
#pragma once

#include "store/sql/dialect.hpp"

#include <soci/session.h>
#include <soci/statement.h>

#include <deque>
#include <variant>

namespace caslock::store {

using Scalar = std::variant<std::int64_t, std::string_view>;
/// One for each row of a batch. A Statement takes them only as an EncodedBatch.
using Scalars = std::span<const Scalar>;
/// Becomes part of the statement's text, which so serves only once.
struct Verbatim {
    std::string_view sql;
};

struct Parameter {
    std::string_view key;
    std::variant<std::int64_t, std::string_view, Scalars, Verbatim> value;
};
using Parameters = std::vector<Parameter>;

/// NULL reads as 0 or as empty.
struct Cell {
    long long number{};
    std::string text{};
    soci::indicator indicator{};
};
using OnRow = std::function<void(std::span<Cell>)>;

/// Destroy it after any exception, and before its session: on SQLite, a statement that is left
/// open makes later writes vanish.
class Statement {
public:
    enum class Reuse {
        unnamed,   ///< Leaves nothing on a server, so it is safe behind a pooler.
        prepared,  ///< Is planned once.
    };

    /// `sample` gives the types of the parameters.
    Statement(soci::session& session, const Sql& sql, const Parameters& sample, Reuse reuse);

    /// Returns the number of rows returned or, if the statement returns none, written. Nothing
    /// if the driver does not know.
    std::optional<std::size_t> run(const Parameters& parameters, const OnRow& on_row);

    [[nodiscard]] bool returns_rows() const { return !cells_.empty(); }

private:
    struct Slot {
        std::string key;
        long long number{};
        std::string text{};
    };

    // SOCI keeps references to these.
    std::deque<Slot> slots_;
    std::vector<Cell> cells_;
    soci::statement statement_;
};

/// Puts `replacement(key)` in place of each :key.
CASLOCK_FOR_DRIVERS std::string replace_parameters(
    std::string_view text, const std::function<std::string(std::string_view key)>& replacement);

/// What the driver said, on one line, without the SQL and its values.
CASLOCK_FOR_DRIVERS std::string message_of(const std::exception& error);
/// For the errors that have no code of their own. It skips what stands in double quotes, such as
/// the name of a host or a database.
CASLOCK_FOR_DRIVERS bool mentions(const std::exception& error,
                                  std::initializer_list<std::string_view> phrases);

}  // namespace caslock::store
