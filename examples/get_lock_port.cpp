// Code that was written for MySQL's user locks, with its logic unchanged, on any database. Each
// comment gives the statement that a call replaces.
//
//     get_lock_port sqlite:$PWD/locks.db 10
#include <caslock/user_locks.hpp>

#include <iostream>

int main(int argc, char** argv) try {
    if (argc != 3) throw std::invalid_argument{"usage: get_lock_port URL SECONDS"};
    caslock::Client client{argv[1]};
    caslock::UserLocks locks{client};  // Stands for the connection.

    const auto got = locks.get_lock("report", argv[2]);  // SELECT GET_LOCK('report', 10)
    if (got == 1) {
        std::cout << "writing the report\n";
        locks.release_lock("report");  // SELECT RELEASE_LOCK('report')
    } else if (got == 0) {
        const auto holder = locks.is_used_lock("report");  // SELECT IS_USED_LOCK('report')
        std::cout << "busy: session " << holder.value_or(0) << " has it\n";
    } else {
        std::cerr << got.cause->what() << '\n';  // NULL, whose cause SQL does not tell.
        return 1;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
