// Of all running copies, one leads. When it dies or loses the lock, the next in line takes over.
// Every copy knows where the leader is, and SIGTERM ends it in good order.
//
//     leader_election postgresql://app@db1,db2/prod host1:8080
#include <caslock/lead.hpp>
#include <caslock/text.hpp>

#include <csignal>
#include <iostream>
#include <thread>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    if (argc < 2) throw std::invalid_argument{"usage: leader_election URL [ADDRESS]"};
    const std::string address = argc > 2 ? argv[2] : "";
    caslock::Client client{argv[1]};

    const auto watch = client.watch("scheduler.leader", [](auto result) {
        if (result.error()) return;  // It is called again when the database is back.
        for (const auto& leader : result.get()) {
            std::clog << "the leader is at " + caslock::printable(leader.note) + '\n';
        }
    });

    const auto work = [](caslock::Lock& lock, const std::stop_token& stop) {
        std::cout << "leading with token " << lock.token() << std::endl;
        while (!stop.stop_requested()) {
            std::this_thread::sleep_for(100ms);  // One step of the leader's work.
        }
        std::cout << "stepping down" << std::endl;
    };

    static const caslock::StopSource shutdown;
    std::signal(SIGTERM, [](int) { shutdown.request_stop(); });
    // The lease is how long the others wait after the leader's crash. The grace is how long it has
    // to wind down when it cannot reach the database.
    client.lead("scheduler.leader", work,
                {.lease = 5s, .cancel = shutdown.get_token(), .note = address, .grace = 1s});
    std::signal(SIGTERM, SIG_IGN);  // The handler must not outlive its StopSource.
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
