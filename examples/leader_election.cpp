// Of all running copies, one leads. When it dies or loses the lock, the next in line takes over.
// Every copy knows where the leader is.
//
//     leader_election postgresql://app@db1,db2/prod host1:8080
#include <caslock/caslock.hpp>
#include <caslock/text.hpp>

#include <iostream>
#include <thread>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    if (argc < 2) throw std::invalid_argument{"usage: leader_election URL [ADDRESS]"};
    const std::string address = argc > 2 ? argv[2] : "";
    caslock::Client client{argv[1], {.outage_limit = caslock::forever}};

    const auto watch = client.watch("scheduler.leader", [](auto result) {
        if (result.error()) return;  // It is called again when the database is back.
        for (const auto& leader : result.get()) {
            std::clog << "the leader is at " + caslock::printable(leader.note) + '\n';
        }
    });

    while (true) {
        // The lease is how long the others wait after the leader's crash.
        const auto lock = client.acquire("scheduler.leader", {.lease = 5s, .note = address});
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
