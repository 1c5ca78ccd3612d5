// Processes raise a counter under a lock, and a holder is stopped until its lease has run out.
#include "crew.hpp"

#include "support/backend_test.hpp"

#include <sys/wait.h>

#include <csignal>
#include <thread>

namespace caslock::faults {
namespace {

class PausedHolder : public test::BackendTest {
protected:
    /// Stops the next holder that comes to `point`, for as long as `meanwhile` runs.
    static void pause_holder(Crew& crew, PausePoint point, const std::function<void()>& meanwhile) {
        auto& board = crew.board();
        const auto start = LeaseClock::now();
        board.pause_point = point;
        ASSERT_TRUE(test::eventually([&] { return board.paused != 0; }));
        siginfo_t stopped{};
        ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(board.paused.load()), &stopped,
                           WSTOPPED | WEXITED | WNOWAIT),
                  0);
        meanwhile();
        const auto pid = board.paused.exchange(0);
        for (std::size_t worker = 0; worker < worker_count; ++worker) {
            if (crew.process(worker).pid() != pid) continue;
            crew.process(worker).signal(SIGCONT);
            crew.note({FaultKind::pause_client, worker, start, LeaseClock::now()});
        }
    }

    /// The holder has read the counter, and sleeps until its successors have raised it.
    History pause_between_read_and_write(Workload workload) {
        Crew crew{{.workload = workload, .url = url(), .table = table()}};
        pause_holder(crew, PausePoint::before_write, [&] {
            const auto before = crew.board().commits.size();
            ASSERT_TRUE(test::eventually([&] { return crew.board().commits.size() > before + 2; }));
        });
        return crew.finish();
    }

    std::int64_t lost_updates(const History& history) {
        return std::ssize(history.commits) - sql().number("SELECT n FROM " + table() + "_counter");
    }
};
CASLOCK_TEST_ON(PausedHolder, test::all_backends());

TEST_P(PausedHolder, LosesUpdatesWithoutFence) {
    const auto history = pause_between_read_and_write(Workload::unfenced_counter);

    EXPECT_GT(lost_updates(history), 0);
    const auto violations = check(history);
    EXPECT_FALSE(violations.empty());
    for (const auto& [rule, evidence] : violations) {
        EXPECT_EQ(rule, Rule::no_lost_update) << "the lock itself did no wrong: " << evidence;
    }
}

TEST_P(PausedHolder, LosesNoneWithFence) {
    const auto history = pause_between_read_and_write(Workload::fenced_counter);

    EXPECT_EQ(lost_updates(history), 0);
    expect_no_violation(history);
}

TEST_P(PausedHolder, KeepsTheLockFromFenceToCommit) {
    Crew crew{{.workload = Workload::fenced_counter, .url = url(), .table = table()}};
    pause_holder(crew, PausePoint::before_commit, [&] {
        const auto grants = crew.board().holds.size();
        std::this_thread::sleep_for(min_lease * 3 / 2);
        EXPECT_EQ(crew.board().holds.size(), grants);
    });
    const auto history = crew.finish();

    EXPECT_EQ(lost_updates(history), 0);
    expect_no_violation(history);
}

}  // namespace
}  // namespace caslock::faults
