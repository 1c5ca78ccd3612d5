#pragma once

#include <memory>
#include <string>
#include <vector>

struct pg_conn;

namespace caslock::test {

/// An application's connection to PostgreSQL, which sends its SQL as it is.
class Psql {
public:
    /// With `schema` as its search path, if one is given.
    explicit Psql(const std::string& url, const std::string& schema = "");

    /// Gives the last result's rows as "a|1;b|NULL", or "error: SQLSTATE" and the message.
    std::string operator()(const std::string& sql);
    /// The same, but an error throws.
    std::string must(const std::string& sql);
    /// From another thread.
    void cancel() const;

    [[nodiscard]] const std::string& pid() const { return pid_; }
    /// Every notice and warning so far.
    [[nodiscard]] const std::string& notices() const { return *notices_; }

private:
    std::unique_ptr<std::string> notices_ = std::make_unique<std::string>();
    std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
    std::string pid_;
};

/// A new schema on a PostgreSQL server. It is dropped at the end, with all that is in it.
class ScratchSchema {
public:
    explicit ScratchSchema(const std::string& url);
    ScratchSchema(const ScratchSchema&) = delete;
    ScratchSchema& operator=(const ScratchSchema&) = delete;
    ~ScratchSchema();

    [[nodiscard]] const std::string& name() const { return name_; }

private:
    Psql admin_;
    std::string name_;
};

}  // namespace caslock::test
