#include "write_counter.hpp"

#include <fmt/format.h>

namespace bench {

WriteCounter::WriteCounter(const Table& table)
    : name_{table.name + "_writes"},
      dialect_{table.database.dialect},
      connection_{connect(table.database)} {
    drop();
    connection_->run(fmt::format("CREATE TABLE {} (n INTEGER)", name_));
    connection_->run(fmt::format("INSERT INTO {} VALUES (0)", name_));
    std::string action = fmt::format("UPDATE {} SET n = n + 1", name_);
    if (dialect_ == Dialect::postgresql) {
        connection_->run(
            fmt::format("CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql "
                        "SET search_path FROM CURRENT AS 'BEGIN {}; RETURN NULL; END'",
                        name_, action));
        action = fmt::format("EXECUTE FUNCTION {}()", name_);
    } else if (dialect_ == Dialect::sqlite) {
        action = fmt::format("BEGIN {}; END", action);
    }
    connection_->run(fmt::format("CREATE TRIGGER {}_trigger AFTER UPDATE ON {} FOR EACH ROW {}",
                                 name_, table.name, action));
}

WriteCounter::~WriteCounter() {
    try {
        drop();
    } catch (const std::exception& error) {
        fmt::print(stderr, "cannot remove {}: {}\n", name_, error.what());
    }
}

double WriteCounter::count() const { return std::stod(connection_->run("SELECT n FROM " + name_)); }

void WriteCounter::drop() const {
    connection_->run(dialect_ == Dialect::postgresql
                         ? fmt::format("DROP FUNCTION IF EXISTS {} CASCADE", name_)
                         : fmt::format("DROP TRIGGER IF EXISTS {}_trigger", name_));
    connection_->run("DROP TABLE IF EXISTS " + name_);
}

}  // namespace bench
