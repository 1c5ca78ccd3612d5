// What cannot be staged through the command: the number of its group passing to a stranger.
#include "supervisor/process_tree.hpp"
#include "support/descriptor.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

namespace caslock::test {

TEST(FirstGroup, IsNotSignalledOnceItHasBeenEmpty) {
    const pid_t stranger = checked(fork(), "fork");
    if (stranger == 0) _exit(pause());
    cli::ProcessTree tree{getpid()};
    tree.set_group(stranger);
    EXPECT_FALSE(tree.alive(cli::Reach::all));

    EXPECT_EQ(setpgid(stranger, stranger), 0);
    EXPECT_FALSE(tree.alive(cli::Reach::all));
    tree.kill_all();

    kill(stranger, SIGTERM);
    int status = 0;
    waitpid(stranger, &status, 0);
    EXPECT_EQ(WTERMSIG(status), SIGTERM);
}

}  // namespace caslock::test
