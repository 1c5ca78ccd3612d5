#pragma once

#include <memory>
#include <string>

struct sqlite3;

namespace caslock::test {

/// An application's connection. It loads `extension`, unless that is empty.
class SqliteConnection {
public:
    explicit SqliteConnection(const std::string& extension, const std::string& file = ":memory:");

    /// Runs statements. Gives rows as "a|b;c|NULL", or "error: " and the message.
    std::string operator()(const std::string& sql) const;  // NOLINT(modernize-use-nodiscard)
    /// Throws if that fails.
    void load(const std::string& extension) const;
    [[nodiscard]] sqlite3* handle() const { return db_.get(); }

private:
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_;
};

}  // namespace caslock::test
