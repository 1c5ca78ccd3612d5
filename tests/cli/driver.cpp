#include "driver.hpp"

#include "support/psql.hpp"
#include "support/url.hpp"

#include <mysql.h>
#include <sqlite3.h>

#include <algorithm>
#include <stdexcept>

namespace caslock::test {
namespace {

class Libpq final : public Driver {
public:
    explicit Libpq(const std::string& url) : psql_{without_own_parameters(url)} {}

    std::size_t rows(const std::string& statement) override {
        const auto text = psql_.must(statement);
        return text.empty() ? 0 : static_cast<std::size_t>(std::ranges::count(text, ';')) + 1;
    }

private:
    Psql psql_;
};

class Libmariadb final : public Driver {
public:
    explicit Libmariadb(const std::string& url) {
        const auto parts = Url::parse(split_hosts(url).front());
        if (mysql_real_connect(handle_.get(), parts.host.c_str(), parts.user.c_str(),
                               percent_decoded(parts.password).c_str(), parts.database.c_str(),
                               static_cast<unsigned>(std::stoi(parts.port)), nullptr,
                               0) == nullptr) {
            throw std::runtime_error{mysql_error(handle_.get())};
        }
    }

    // For the one form that is an UPDATE, the driver counts the rows that it changed.
    std::size_t rows(const std::string& statement) override {
        if (mysql_query(handle_.get(), statement.c_str()) != 0) {
            throw std::runtime_error{mysql_error(handle_.get())};
        }
        mysql_free_result(mysql_store_result(handle_.get()));
        return mysql_affected_rows(handle_.get());
    }

private:
    std::unique_ptr<MYSQL, void (*)(MYSQL*)> handle_{mysql_init(nullptr), mysql_close};
};

class Libsqlite final : public Driver {
public:
    explicit Libsqlite(const std::string& url) {
        sqlite3* opened = nullptr;
        sqlite3_open(url.substr(url.find(':') + 1).c_str(), &opened);
        handle_.reset(opened);
        sqlite3_busy_timeout(opened, 60'000);
    }

    std::size_t rows(const std::string& statement) override {
        std::size_t count = 0;
        const auto on_row = [](void* counted, int, char**, char**) {
            ++*static_cast<std::size_t*>(counted);
            return 0;
        };
        if (sqlite3_exec(handle_.get(), statement.c_str(), on_row, &count, nullptr) != SQLITE_OK) {
            throw std::runtime_error{sqlite3_errmsg(handle_.get())};
        }
        return count;
    }

private:
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

}  // namespace

std::unique_ptr<Driver> Driver::open(const Backend& backend, const std::string& url) {
    if (backend.engine == Engine::postgresql) return std::make_unique<Libpq>(url);
    if (backend.engine == Engine::mysql) return std::make_unique<Libmariadb>(url);
    return std::make_unique<Libsqlite>(url);
}

}  // namespace caslock::test
