// Every host's cron starts this at about the same time, and the job runs once.
//
//     nightly_job postgresql://app@db/prod
#include <caslock/caslock.hpp>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
    if (argc != 2) throw std::invalid_argument{"usage: nightly_job URL"};
    caslock::Client client{argv[1]};

    auto lock = client.try_acquire("billing.nightly");
    if (!lock) {
        std::cout << "another host has tonight's job\n";
        return 0;
    }
    std::cout << "sending the invoices\n";

    // A host that starts late finds the lock still taken. Had the job thrown, it would be free.
    lock->keep_for(20h);
    lock->release();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
