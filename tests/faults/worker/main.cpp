// A worker of the fault suite: fault_worker BOARD INDEX SEED. It ends when its input does.
#include "host.hpp"
#include "roles.hpp"

#include <cstdio>
#include <thread>

namespace caslock::faults {
namespace {

using namespace std::chrono_literals;

void play(const std::stop_token& stop, Role& role, Actor actor, std::size_t thread) {
    auto& board = actor.board();
    while (!stop.stop_requested() && board.phase != Phase::sweep) {
        if (role.step(actor)) ++board.workers.at(actor.worker()).successes.at(thread);
    }
    role.let_go(actor);
    if (actor.worker() != 0 || thread != 0) return;
    while (!stop.stop_requested() && !board.swept) board.swept = sweep(actor);
}

void run_worker(Board& board, std::size_t index, std::uint64_t seed) {
    auto& slot = board.workers.at(index);
    skew_wall_clock(slot.clock_offset);
    fill_disk_while(board.disk_full);

    Dice dice{seed, max_threads};
    const ClientOptions options{.table = std::string{board.table.view()},
                                .connections = 2 + dice.below(3),
                                .timeout = dice.between(2s, 3s),
                                .observer = [&](const Event& event) {
                                    if (event.kind == EventKind::taken_over) ++board.takeovers;
                                    if (event.kind == EventKind::reclaimed) ++board.reclaims;
                                }};
    Client client{slot.url.view(), options};
    const auto roles = roles_of(board);
    slot.threads = roles.size();

    std::vector<std::jthread> threads;
    threads.reserve(roles.size());
    for (std::size_t thread = 0; thread < roles.size(); ++thread) {
        threads.emplace_back(play, std::ref(*roles[thread]),
                             Actor{board, index, client, options.timeout, Dice{seed, thread}},
                             thread);
    }
    while (std::getchar() != EOF) {
    }
    for (auto& thread : threads) thread.request_stop();
}

}  // namespace
}  // namespace caslock::faults

int main(int count, char** words) {
    const std::vector<std::string> arguments(words + 1, words + count);
    // Never unmapped: the wall clock is read until the very end.
    static const auto* const board = new caslock::faults::SharedBoard{arguments.at(0)};
    caslock::faults::run_worker(**board, std::stoul(arguments.at(1)), std::stoull(arguments.at(2)));
}
