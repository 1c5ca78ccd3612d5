// Real processes that compete, die and pause.
#include "harness/fixture.hpp"

#include <csignal>

namespace caslock::test {
namespace {

class Processes : public LibraryTest {};
CASLOCK_TEST_ON(Processes, all_backends());

TEST_P(Processes, SixteenOnOneCounterLoseNoUpdate) {
    const auto counter = dir() / "counter";
    write_file(counter, "0");
    auto workers = spawn_many(16);
    for (const auto& worker : workers) worker.tell("count job " + counter + " 5");
    for (auto& worker : workers) EXPECT_EQ(worker.answer(), "ok");
    EXPECT_EQ(read_file(counter), "80");
}

TEST_P(Processes, AKilledHolderFreesTheLockWithinALease) {
    for (const std::string mode : {"", " shared"}) {
        auto holder = spawn();
        const auto token = holder.hold("job lease=1s" + mode);
        holder.crash();
        const auto end = only_hold("job").expires_at;
        EXPECT_LE(time_left("job"), 1s);

        const auto next = Pending{client(), "job"}.lock();
        EXPECT_GT(next.token(), token);
        EXPECT_GE(only_hold("job").acquired_at, end);
    }
}

TEST_P(Processes, APausedHolderWakesUpKnowingOfItsLoss) {
    auto holder = spawn();
    holder.hold("job lease=1s");
    // On SQLite a process that stops inside a write would keep everyone out of the file.
    sql().execute("BEGIN");
    edit_row("job", "note = note");
    holder.pause();
    sql().execute("COMMIT");

    const auto next = Pending{client(), "job"}.lock();
    holder.tell("held job");
    holder.signal(SIGCONT);
    EXPECT_EQ(holder.answer(), "no");
    EXPECT_TRUE(contains(holder.ask("release job"), "lost: "));
    EXPECT_NO_THROW(next.renew());
}

TEST_P(Processes, OneThatEndsNormallyReleases) {
    auto holder = spawn();
    holder.hold("job lease=1h");
    holder.close_input();
    EXPECT_EQ(holder.wait(), 0);
    EXPECT_TRUE(is_free("job"));
}

}  // namespace
}  // namespace caslock::test
