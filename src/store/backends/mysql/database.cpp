#include "store/backends/databases.hpp"
#include "store/backends/mysql/connection.hpp"
#include "store/backends/mysql/login.hpp"

namespace caslock::store {
namespace {

class MysqlDatabase final : public Database {
public:
    explicit MysqlDatabase(std::vector<mysql::Target> hosts) : hosts_{std::move(hosts)} {
        mysql::start_driver();
    }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        if (hosts_.size() == 1) return mysql::connect(hosts_.front());
        std::vector<HostChoice::Host> each;
        each.reserve(hosts_.size());
        for (const auto& host : hosts_) {
            each.push_back({mysql::describe({&host, 1}),
                            std::bind_front(mysql::connect_to_one_of_several, host)});
        }
        return choice_.connect(each);
    }
    [[nodiscard]] std::vector<std::unique_ptr<Database>> hosts() const override {
        std::vector<std::unique_ptr<Database>> each;
        for (const auto& host : hosts_) {
            if (hosts_.size() > 1)
                each.push_back(std::make_unique<MysqlDatabase>(std::vector{host}));
        }
        return each;
    }
    [[nodiscard]] UrlOptions options() const override { return hosts_.front().options; }
    [[nodiscard]] std::string describe() const override { return mysql::describe(hosts_); }
    [[nodiscard]] std::string address() const override {
        auto hosts = hosts_;
        hosts.front().user.clear();
        return mysql::describe(hosts);
    }
    [[nodiscard]] std::string default_schema() const override { return hosts_.front().database; }
    [[nodiscard]] Capabilities offers() const override {
        using enum Capability;
        return {returning, on_conflict, skip_locked, edits, batches, notifications};
    }
    [[nodiscard]] const Dialect& dialect() const override { return mysql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        if (!is_session_of(sql, "mysql")) return false;
        const auto status = mysql::handle_of(sql)->server_status;
        return (status & SERVER_STATUS_IN_TRANS) != 0 || (status & SERVER_STATUS_AUTOCOMMIT) == 0;
    }

private:
    std::vector<mysql::Target> hosts_;
    HostChoice choice_{"set read_only on all but the primary"};
};

}  // namespace

std::unique_ptr<Database> mysql_database(const Url& url, Duration timeout) {
    return std::make_unique<MysqlDatabase>(mysql::parse_url(url, timeout));
}

const Driver caslock_mysql_driver{mysql_database};

}  // namespace caslock::store
