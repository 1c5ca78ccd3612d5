// Of all running copies, one leads. When it dies or loses the lock, the next in line takes over.
//
//     leader_election postgresql://app@db1,db2/prod
#include <caslock/caslock.hpp>

#include <iostream>
#include <thread>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    if (argc != 2) throw std::invalid_argument{"usage: leader_election URL"};
    caslock::Client client{argv[1], {.outage_limit = caslock::forever}};

    while (true) {
        // The lease is how long the others wait after the leader's crash.
        const auto lock = client.acquire("scheduler.leader", {.lease = 5s});
        std::cout << "leading with token " << lock.token() << std::endl;

        while (lock.held()) {
            std::this_thread::sleep_for(100ms);  // One step of the leader's work.
        }
        std::cout << "stepping down: " << lock.why_lost() << std::endl;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
