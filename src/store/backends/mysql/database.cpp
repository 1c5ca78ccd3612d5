// The hosts of a mysql:// URL, and the choice among them.
#include "store/backends/databases.hpp"
#include "store/backends/mysql/connection.hpp"
#include "store/backends/mysql/login.hpp"

#include <caslock/text.hpp>

#include <fmt/core.h>

#include <atomic>
#include <limits>

namespace caslock::store {
namespace {

class MysqlDatabase final : public Database {
public:
    explicit MysqlDatabase(std::vector<mysql::Target> hosts) : hosts_{std::move(hosts)} {
        mysql::start_driver();
    }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return hosts_.size() == 1 ? mysql::connect(hosts_.front()) : connect_to_a_writer();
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
        return {returning, on_conflict, skip_locked, edits, batches};
    }
    [[nodiscard]] const Dialect& dialect() const override { return mysql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        if (!is_session_of(sql, "mysql")) return false;
        const auto status = mysql::handle_of(sql)->server_status;
        return (status & SERVER_STATUS_IN_TRANS) != 0 || (status & SERVER_STATUS_AUTOCOMMIT) == 0;
    }

private:
    // Connections may outlive the database, and they share this.
    struct Choice {
        std::atomic<std::size_t> first = 0;  // The host to try first.
        // Outside a cluster: the host that was last seen to be the only one that takes writes.
        std::atomic<std::size_t> sole_writer = std::numeric_limits<std::size_t>::max();
    };
    struct Reached : mysql::Candidate {
        std::size_t index;
    };

    // A client stays with one host while that works, since writes on two nodes may conflict. One
    // that is cut off from its cluster still lets it log in, so any failure moves it on.
    [[nodiscard]] mysql::OnBroken pass_over(std::size_t index) const {
        return [choice = choice_, index, next = (index + 1) % hosts_.size()] {
            auto expected = index;
            choice->first.compare_exchange_strong(expected, next);
        };
    }

    [[nodiscard]] std::string describe_host(std::size_t index) const {
        return printable(mysql::describe({&hosts_[index], 1}));
    }

    [[nodiscard]] bool needs_no_second_look(const Reached& host) const {
        return host.takes_writes &&
               (host.connection->server().several_writers || host.index == choice_->sole_writer);
    }

    // Returns why the other hosts were not reached.
    Failure visit_hosts(std::vector<Reached>& reached) const {
        auto fault = Fault::unavailable;
        std::string causes;
        const auto first = choice_->first.load();
        for (std::size_t i = 0; i < hosts_.size() && fault != Fault::refused; ++i) {
            const auto index = (first + i) % hosts_.size();
            try {
                reached.push_back(
                    {mysql::connect_to_one_of_several(hosts_[index], pass_over(index)), index});
                if (needs_no_second_look(reached.back())) break;
            } catch (const Failure& failure) {
                pass_over(index)();
                if (failure.fault != Fault::unavailable) fault = failure.fault;
                causes += fmt::format("{}{}: {}", causes.empty() ? "" : "; ", describe_host(index),
                                      failure.what());
            }
        }
        return {fault, causes};
    }

    // If none takes writes, one that is read-only still serves those who only look.
    Reached& choose(std::vector<Reached>& reached) const {
        const auto failure = visit_hosts(reached);
        const auto writer = std::ranges::find(reached, true, &Reached::takes_writes);
        if (writer == reached.end()) {
            if (reached.empty() || failure.fault != Fault::unavailable) throw Failure{failure};
            return reached.front();
        }
        for (const auto& other : reached) {
            if (!other.takes_writes || other.identity == writer->identity) continue;
            throw Failure{
                Fault::refused,
                fmt::format("{} and {} both take writes and are no cluster, so each "
                            "would grant every lock: set read_only on all but the primary",
                            describe_host(writer->index), describe_host(other.index))};
        }
        choice_->first = choice_->sole_writer = writer->index;
        return *writer;
    }

    [[nodiscard]] std::unique_ptr<Connection> connect_to_a_writer() const {
        std::vector<Reached> reached;
        const auto close_the_rest = [&] {
            Connections rest;
            for (auto& host : reached) {
                if (host.connection) rest.push_back(std::move(host.connection));
            }
            close_all(std::move(rest));
        };
        try {
            auto chosen = std::move(choose(reached).connection);
            close_the_rest();
            return chosen;
        } catch (const Failure&) {
            close_the_rest();
            throw;
        }
    }

    std::vector<mysql::Target> hosts_;
    std::shared_ptr<Choice> choice_ = std::make_shared<Choice>();
};

}  // namespace

std::unique_ptr<Database> mysql_database(const Url& url, Duration timeout) {
    return std::make_unique<MysqlDatabase>(mysql::parse_url(url, timeout));
}

const Driver caslock_mysql_driver{mysql_database};

}  // namespace caslock::store
