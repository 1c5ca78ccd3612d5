// Five kinds of client on one name, under faults. Each holder counts the ledger's rows, and then
// adds one with that count under its fence. So a lost update shows as a count that is there twice.
#include "fixture.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <list>
#include <numeric>

namespace caslock::test {
namespace {

constexpr auto ledger_lock = "ledger";
constexpr milliseconds ledger_lease{2s};

enum class Fault { none, lost_reply, pause, kill };

/// One thread's view of the ledger. Its calls throw while the server is down.
class Ledger {
public:
    explicit Ledger(const std::string& url) : sql_{url} {}

    std::int64_t size() { return sql_.number("SELECT count(*) FROM ledger"); }
    std::string next_entry(Token token) {
        return fmt::format("INSERT INTO ledger VALUES ({}, {})", size(), token);
    }
    void add(Token token, const std::string& fence_sql) {
        const auto entry = next_entry(token);
        sql_.execute("BEGIN");
        sql_.execute(entry);
        std::ignore = sql_.number(fence_sql);
        sql_.execute("COMMIT");
    }

private:
    Sql sql_;
};

/// Adds one entry, or fails or throws.
using Turn = std::function<bool(Ledger&)>;

/// A worker that meets each fault in the middle of a turn of its own.
class Victim {
public:
    Victim(Worker& worker, const std::string& url)
        : worker_{worker}, proxy_{url}, client_{worker.open(proxy_.url(), 5s)} {}

    [[nodiscard]] bool has_met_all() const { return faults_left_ == 0; }

    bool take_turn(Ledger& ledger) {
        const auto fault = static_cast<Fault>(faults_left_.load());
        if (fault == Fault::lost_reply) {
            proxy_.on_request("caslock_acquire", [this] { proxy_.cut_at_reply(); });
        }
        const auto lock = worker_.request(client_, ledger_lock, 20s, ledger_lease);
        if (worker_.outcome(lock) != "granted") return false;
        bool added = false;
        try {
            added = write(ledger, lock, fault);
        } catch (const std::exception&) {
            worker_.ask("release " + lock);
            throw;
        }
        if (fault != Fault::kill) worker_.ask("release " + lock);
        if (fault != Fault::none) --faults_left_;
        return added;
    }

private:
    bool write(Ledger& ledger, const Tag& lock, Fault fault) {
        const auto command = "write " + lock + ' ' + ledger.next_entry(worker_.token(lock));
        if (fault == Fault::pause) {
            const auto size = ledger.size();
            worker_.process().pause();
            EXPECT_TRUE(eventually([&] { return ledger.size() > size; }));
            const auto held = worker_.send("held " + lock);
            worker_.process().signal(SIGCONT);
            EXPECT_EQ(worker_.outcome(held), "false") << worker_.language();
            EXPECT_EQ(worker_.ask(command), "error lost") << worker_.language();
            return false;
        }
        const auto sent = worker_.send(command);
        if (fault != Fault::kill) return worker_.outcome(sent) == "ok";
        worker_.replace();
        client_ = worker_.open(proxy_.url(), 5s);
        return false;
    }

    Worker& worker_;
    Proxy proxy_;
    Tag client_;
    std::atomic<int> faults_left_{static_cast<int>(Fault::kill)};
};

bool command_turn(const std::string& url, Ledger& ledger) {
    Process holder{{built_path("bin/caslock"), "run", "--db", url, "--lease=2", "--wait=20",
                    ledger_lock, "sh", "-c",
                    R"(printf '%s %s;;' "$CASLOCK_TOKEN" "$CASLOCK_FENCE_SQL"; exec cat)"}};
    if (!holder.prints(";;")) return false;
    const auto out = holder.out();
    const auto space = out.find(' ');
    ledger.add(std::stoll(out), out.substr(space, out.size() - space - 2));
    holder.close_input();
    holder.wait();
    return true;
}

void take_turns(const std::stop_token& stop, const std::string& url, const Turn& turn,
                std::atomic<int>& added) {
    std::optional<Ledger> ledger;
    while (!stop.stop_requested()) {
        try {
            if (!ledger) ledger.emplace(url);
            added += turn(*ledger) ? 1 : 0;
        } catch (const std::exception& error) {
            fmt::print("a turn failed: {}\n", error.what());
            ledger.reset();
        }
        std::this_thread::sleep_for(100ms);  // Leaves the processor to other tests.
    }
}

}  // namespace

TEST_P(Clients, LoseNoUpdateUnderFaults) {
    Server server{GetParam().server};
    const auto own_url = server.url();
    set_up_for_clients(own_url);
    Client cpp{own_url};
    std::list<Victim> victims;
    std::vector<Turn> turns{[&](Ledger& ledger) { return command_turn(own_url, ledger); },
                            [&](Ledger& ledger) {
                                const auto lock = cpp.try_acquire(
                                    ledger_lock, {.wait = 20s, .lease = ledger_lease});
                                if (lock) ledger.add(lock->token(), lock->fence_sql());
                                return lock.has_value();
                            }};
    for (auto& worker : workers()) {
        turns.emplace_back(
            std::bind_front(&Victim::take_turn, &victims.emplace_back(worker, own_url)));
    }

    std::vector<std::atomic<int>> added(turns.size());
    const auto all_go_on = [&] {
        const std::vector<int> before(added.begin(), added.end());
        return eventually([&] {
            return std::ranges::equal(added, before,
                                      [](int now, int then) { return now > then + 1; });
        });
    };
    {
        std::vector<std::jthread> threads;
        threads.reserve(turns.size());
        for (std::size_t i = 0; i < turns.size(); ++i) {
            threads.emplace_back(take_turns, own_url, turns[i], std::ref(added[i]));
        }
        ASSERT_TRUE(eventually([&] { return std::ranges::all_of(victims, &Victim::has_met_all); },
                               3 * patience));
        ASSERT_TRUE(all_go_on());
        server.crash();
        server.start();
        EXPECT_TRUE(all_go_on());
    }

    Sql sql{own_url};
    const auto rows = sql.number("SELECT count(*) FROM ledger");
    EXPECT_GE(rows, std::accumulate(added.begin(), added.end(), 0));
    EXPECT_EQ(sql.number("SELECT count(DISTINCT seen) FROM ledger"), rows);
    EXPECT_EQ(sql.number("SELECT count(*) FROM ledger a, ledger b"
                         " WHERE a.seen < b.seen AND a.token >= b.token"),
              0);

    // A lease that outlasts a restart is kept.
    std::map<std::string, Tag> locks;
    for (auto& worker : workers()) {
        locks[worker.language()] = worker.acquire(worker.open(own_url), worker.language());
    }
    server.crash();
    server.start();
    for (auto& worker : workers()) {
        EXPECT_FALSE(cpp.try_acquire(worker.language(), {.wait = 100ms}));
        EXPECT_EQ(worker.ask("release " + locks[worker.language()]), "ok") << worker.language();
        EXPECT_TRUE(cpp.try_acquire(worker.language()));
    }
}

}  // namespace caslock::test
