#include "store/schema.hpp"

#include "base/random.hpp"
#include "base/text.hpp"

#include <sstream>
#include <thread>
#include <utility>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

bool finds(Connection& connection, Op op, Instant deadline, const OnRow& on_row = {}) {
    try {
        connection.run({op}, {}, deadline, on_row);
        return true;
    } catch (const Failure& failure) {
        if (failure.fault != Fault::missing) throw;
        return false;
    }
}

bool is_present(Connection& connection, const Schema& schema, Need need, Instant deadline) {
    long long format = 0;
    finds(connection, Op::format, deadline, [&](auto cells) { format = cells[0].number; });
    if (format > format_version) {
        detail::fail(ErrorKind::table,
                     "the table {} has format {}, and this release knows formats up to {}: "
                     "upgrade caslock",
                     schema.table, format, format_version);
    }
    // Also with no format, so that somebody else's table of that name is refused before any DDL.
    return finds(connection, Op::probe_table, deadline) && format > 0 &&
           (need == Need::table || finds(connection, Op::probe_view, deadline));
}

void send_ddl(Connection& connection, const Schema& schema, Instant deadline) {
    std::istringstream lines{schema.ddl};
    std::string statement;
    for (std::string line; std::getline(lines, line);) {
        if (detail::trim(line).starts_with("--")) continue;
        statement += line + '\n';
        if (line.ends_with(';')) connection.execute(std::exchange(statement, {}), deadline);
    }
}

[[noreturn]] void cannot_create(const Schema& schema, std::string_view why) {
    detail::fail(ErrorKind::table,
                 "the table {} is missing or incomplete, and cannot be created ({}): have an "
                 "administrator run `caslock init`, or the DDL that `caslock schema` prints",
                 schema.table, why);
}

}  // namespace

bool ensure_schema(Connection& connection, const Schema& schema, Need need, Instant deadline) {
    if (is_present(connection, schema, need, deadline)) return false;
    if (need == Need::table && !schema.may_create) cannot_create(schema, "create_table is off");

    detail::Pauses pauses{{5ms, 100ms}};
    while (true) {
        try {
            send_ddl(connection, schema, deadline);
            return true;
        } catch (const Failure& failure) {
            if (connection.broken()) throw;
            // Another process may have won, or only the view may have been refused.
            if (is_present(connection, schema, need, deadline)) return true;
            if (failure.fault == Fault::refused) cannot_create(schema, failure.what());
            if (detail::now() >= deadline) throw;
        }
        std::this_thread::sleep_for(pauses.next());
    }
}

}  // namespace caslock::store
