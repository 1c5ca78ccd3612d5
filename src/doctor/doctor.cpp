#include <caslock/doctor.hpp>

#include "api/access.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "doctor/trials.hpp"
#include "store/examination.hpp"

#include <array>

namespace caslock {
namespace {

using namespace detail;
using trials::Problem;

constexpr std::size_t fewest_racers = 4;

ClientOptions for_a_trial(ClientOptions options) {
    options.reap_every = forever;
    options.connections = 3;  // The fewest with which waiters are woken.
    return options;
}

class Doctor {
public:
    Doctor(std::string_view url, const ClientOptions& options)
        : url_{url},
          options_{for_a_trial(options)},
          scratch_{"caslock.doctor." + random_text(8) + '.', options.timeout},
          client_{url, options_},
          core_{*Access::core(client_)},
          store_{core_.runtime.store()} {}

    DoctorReport run() && {
        report_.database = client_.database();
        if (has_table()) {
            visit_hosts();
            require_service();
            run_trials();
            describe();
            clean_up(store_);
            // They may not share its table.
            if (std::ranges::count(report_.findings, DoctorCheck::race, &Diagnosis::check) > 0) {
                for (auto* store : racers_) clean_up(*store);
            }
        }
        if (const auto found = trials::examine_reclaiming()) {
            add(found->check, found->message, found->cure);
        }
        std::ranges::stable_sort(report_.findings, std::greater{}, &Diagnosis::health);
        if (!report_.findings.empty()) report_.health = report_.findings.front().health;
        return std::move(report_);
    }

private:
    void add(DoctorCheck check, std::string_view message, std::string_view cure) {
        const bool critical = check < DoctorCheck::host || check == DoctorCheck::pooler;
        const auto health = critical ? Health::critical : Health::warning;
        Diagnosis found{health, check, printable(message), printable(cure)};
        if (std::ranges::count(report_.findings, found.message, &Diagnosis::message) > 0) return;
        report_.findings.push_back(std::move(found));
    }

    // An error of the library ends in its cure, after a semicolon or a colon.
    bool has_table() {
        try {
            core_.call_store({}, [&](store::Store& store, Call /*call*/) {
                scratch_.create(store, scratch_.prefix);
            });
            report_.table = Admin{client_}.table();
            return true;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::table) throw;
            const std::string_view text = error.what();
            const auto cure =
                text.ends_with("`caslock init`") ? text.rfind("; ") : text.rfind(": ");
            add(DoctorCheck::table, text.substr(0, cure), text.substr(cure + 2));
            return false;
        }
    }

    std::vector<std::unique_ptr<store::Store>> open_hosts() const {
        return store::open_each_host(url_, options_, {.log = [](auto, const auto&) {}});
    }

    void visit_hosts() {
        auto hosts = open_hosts();
        std::vector<std::size_t> writable;
        for (std::size_t index = 0; index < hosts.size(); ++index) {
            auto& host = *opened_.emplace_back(std::move(hosts[index]));
            try {
                const auto found = host.examine(scratch_.call());
                reachable_.push_back(&host);
                if (found.read_only) continue;
                writable.push_back(index);
                racers_.push_back(&host);
                for (const auto& [check, message, cure] : found.hazards) add(check, message, cure);
            } catch (const Error& error) {
                add(DoctorCheck::host, error.what(), "bring it back, or take it out of the URL");
            }
        }
        // Behind a balancer, these may reach other nodes.
        while (!writable.empty() && racers_.size() < fewest_racers) {
            hosts = open_hosts();
            for (const auto index : writable) {
                racers_.push_back(opened_.emplace_back(std::move(hosts[index])).get());
                reachable_.push_back(racers_.back());
            }
        }
        if (racers_.empty()) {
            fail(ErrorKind::unavailable, "{} has stopped taking writes: try again",
                 printable(report_.database));
        }
    }

    template <class Trial>
    void attempt(DoctorCheck check, std::string_view cure, const Trial& trial) {
        try {
            if (const Problem problem = trial()) add(check, *problem, cure);
        } catch (const Error& error) {
            add(check, error.what(), cure);
        }
    }

    // An outage or a limit on connections says nothing of fitness, and has a cure of its own.
    void require_service() const {
        for (auto* store : racers_) {
            try {
                scratch_.create(*store, scratch_.prefix + random_text(8));
            } catch (const Error& error) {
                if (error.kind() == ErrorKind::unavailable) throw;
            }
        }
    }

    void run_trials() {
        attempt(
            DoctorCheck::race,
            "name only servers that share every commit at once, and let caslock make a new table",
            [&] { return trials::race(racers_, scratch_); });
        attempt(DoctorCheck::names, "use a UTF-8 database, and let caslock make a new table",
                [&] { return trials::tell_names_apart(store_, scratch_); });
        attempt(DoctorCheck::clock, "let the server read the real time, and have NTP slew it", [&] {
            auto [problem, skew] = trials::compare_clocks(reachable_, scratch_);
            report_.clock_skew = skew;
            return problem;
        });
        report_.max_clock_skew = store_.traits().skew;
        if (report_.clock_skew > report_.max_clock_skew + 10ms) {
            add(DoctorCheck::skew,
                fmt::format(
                    "the servers' clocks are {} apart, and leases allow for {}, so there can "
                    "be two holders",
                    format_duration(report_.clock_skew), format_duration(report_.max_clock_skew)),
                "keep the servers in step with NTP, or raise max_clock_skew for every client");
            return;  // Requests may rightly be refused.
        }
        for (const auto& store : opened_) store->disconnect();
        attempt(DoctorCheck::features,
                "add dialect=plain to the URL; if it still fails, do not keep locks here", [&] {
                    Client rival{url_, options_};
                    return trials::use_features(client_, rival, store_, scratch_);
                });
    }

    // Last, since the trials have found out what the server lacks.
    void describe() {
        auto found = core_.call_store(
            {}, [](store::Store& store, Call call) { return store.examine(call); });
        report_.engine = std::move(found.engine);
        report_.plain = found.plain;
        report_.capabilities = std::move(found.capabilities);
        report_.lacking = std::move(found.lacking);
        report_.pooler = found.pooler;
    }

    // What is left goes to the reaper.
    void clean_up(store::Store& store) const {
        ignoring_errors([&] {
            const auto window = store.window(scratch_.prefix, nullptr, scratch_.call());
            while (window && store.purge(*window, 0s, false, scratch_.call()) > 0) {
            }
        });
    }

    const std::string_view url_;
    const ClientOptions options_;
    const trials::Scratch scratch_;
    Client client_;
    Core& core_;
    store::Store& store_;
    std::vector<std::unique_ptr<store::Store>> opened_;
    trials::Stores reachable_;
    trials::Stores racers_;
    DoctorReport report_;
};

}  // namespace

std::string_view to_string(DoctorCheck check) noexcept {
    constexpr std::array names{"table",
                               "race",
                               "names",
                               "clock",
                               "features",
                               "host",
                               "unsynced-commits",
                               "asynchronous-replication",
                               "semi-synchronous-timeout",
                               "skew",
                               "second-table",
                               "pooler",
                               "wal-reset-bug",
                               "network-file-system",
                               "reclaim",
                               "sql-leases"};
    return names[static_cast<std::size_t>(check)];
}

DoctorReport doctor(std::string_view url, const ClientOptions& options) {
    return Doctor{url, options}.run();
}

}  // namespace caslock
