#include "nemesis.hpp"

#include <gtest/gtest.h>

#include <condition_variable>
#include <csignal>
#include <functional>

namespace caslock::faults {
namespace {

using namespace std::chrono_literals;
using std::this_thread::sleep_for;

/// From well within a lease to beyond a worker's timeout.
Duration draw_length(Dice& dice) { return dice.between(300ms, 3s); }

/// Returns false if it was stopped.
bool rest(const std::stop_token& stop, Duration time) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_for(lock, stop, time, [] { return false; });
    return !stop.stop_requested();
}

bool an_error_says(const Board& board, std::string_view words) {
    return std::ranges::any_of(board.calls.records(), [&](const Call& call) {
        return call.message.view().find(words) != std::string_view::npos;
    });
}

}  // namespace

Nemesis::Nemesis(Site& site, Crew& crew, std::uint64_t seed)
    : site_{site}, crew_{crew}, seed_{seed} {
    using enum FaultKind;
    if (site.has_server()) {
        worker_kinds_ = {kill_client,   pause_client, shift_clock,    cut_connections,
                         drop_requests, drop_replies, delay_requests, delay_replies};
        if (site.server_count() > 0) database_kinds_ = {crash_server, freeze_server};
    } else {
        // A worker's clock is the database's here, so to shift one is to make that clock leap.
        worker_kinds_ = {kill_client, pause_client};
        database_kinds_ = {fill_disk};
    }
    const auto run = std::bind_front(&Nemesis::run_line, this);
    for (std::size_t worker = 0; worker < worker_count; ++worker) lines_.emplace_back(run, worker);
    if (!database_kinds_.empty()) lines_.emplace_back(run, std::nullopt);
}

Nemesis::~Nemesis() {
    for (auto& line : lines_) line.request_stop();
}

bool Nemesis::has_dealt_every_kind() const {
    const auto faults = crew_.faults();
    const auto dealt = [&](FaultKind kind) {
        return std::ranges::count(faults, kind, &Fault::kind) > 0;
    };
    return std::ranges::all_of(worker_kinds_, dealt) && std::ranges::all_of(database_kinds_, dealt);
}

void Nemesis::run_line(const std::stop_token& stop, std::optional<std::size_t> worker) try {
    // All lines shuffle alike and start at different cards, so that a short run sees every kind.
    Dice shuffler{seed_, worker_count + 1};
    Dice dice{seed_, worker.value_or(worker_count)};
    auto deck = worker ? worker_kinds_ : database_kinds_;
    const auto first = worker.value_or(0) * deck.size() / worker_count;
    for (std::size_t card = 0; rest(stop, dice.between(1s, worker ? 3s : 5s)); ++card) {
        if (card % deck.size() == 0) shuffler.shuffle(deck);
        const auto kind = deck[(first + card) % deck.size()];
        const auto start = LeaseClock::now();
        if (worker) {
            hit_worker(kind, *worker, dice);
        } else {
            hit_database(kind, dice);
        }
        crew_.note({kind, worker, start, LeaseClock::now()});
    }
} catch (const std::exception& error) {
    ADD_FAILURE() << "a fault could not be made or healed: " << error.what();
}

void Nemesis::hit_worker(FaultKind kind, std::size_t worker, Dice& dice) {
    const auto length = draw_length(dice);
    const auto each_proxy = [&](auto action, auto... arguments) {
        for (auto& proxy : site_.proxies(worker)) std::invoke(action, proxy, arguments...);
    };
    using test::Proxy;
    if (kind == FaultKind::kill_client) {
        crew_.kill(worker);
        crew_.start(worker);
    } else if (kind == FaultKind::pause_client) {
        crew_.process(worker).signal(SIGSTOP);
        sleep_for(length);
        crew_.process(worker).signal(SIGCONT);
    } else if (kind == FaultKind::shift_clock) {
        crew_.board().workers.at(worker).clock_offset = draw_clock_offset(dice);
    } else if (kind == FaultKind::cut_connections) {
        each_proxy(&Proxy::kill_connections);
        for (auto cuts = dice.below(8); cuts > 0; --cuts) {
            sleep_for(length / 8);
            each_proxy(&Proxy::cut_at_reply);
        }
    } else {
        const bool requests = kind == FaultKind::drop_requests || kind == FaultKind::delay_requests;
        const auto flow = requests ? test::Flow::requests : test::Flow::replies;
        if (kind == FaultKind::drop_requests || kind == FaultKind::drop_replies) {
            each_proxy(&Proxy::drop, flow);
            sleep_for(length / 2);
        } else {
            // First delays that a lease survives, then one that it may not.
            each_proxy(&Proxy::delay, flow, dice.between(100ms, 400ms));
            sleep_for(1s);
            each_proxy(&Proxy::delay, flow, length);
            sleep_for(length);
        }
        each_proxy(&Proxy::heal);
    }
}

void Nemesis::hit_database(FaultKind kind, Dice& dice) {
    const auto length = draw_length(dice);
    if (kind == FaultKind::fill_disk) {
        crew_.board().disk_full = true;
        sleep_for(length);
        // A paused writer may keep everyone else from the disk for a while.
        EXPECT_TRUE(test::eventually([&] { return an_error_says(crew_.board(), "disk is full"); }));
        crew_.board().disk_full = false;
        return;
    }
    const auto server = dice.below(site_.server_count());
    if (kind == FaultKind::crash_server) {
        site_.control("crash", server);
        site_.control("start", server);
    } else {
        site_.control("freeze", server);
        // A cluster gives up on a node after 5 to 10 s.
        sleep_for(site_.is_cluster() ? 4 * length : length);
        site_.control("thaw", server);
    }
}

Duration draw_clock_offset(Dice& dice) {
    const std::chrono::hours hours{1 + dice.below(48)};
    return dice.one_in(2) ? hours : -hours;
}

}  // namespace caslock::faults
