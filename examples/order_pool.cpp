// A pool of threads, in any number of processes, with one lock for each order. Different orders go
// ahead side by side, and no update of one order is lost. Here an order is a counter in a file.
//
//     order_pool sqlite:$PWD/locks.db .
#include <caslock/caslock.hpp>

#include <fstream>
#include <future>
#include <iostream>

namespace {

void add_item(caslock::Client& client, const std::string& folder, int order) {
    const auto name = "orders." + std::to_string(order);
    auto lock = client.acquire(name);

    int items = 0;
    std::ifstream{folder + "/" + name} >> items;
    std::ofstream{folder + "/" + name} << items + 1;

    lock.release();  // Unlike the destructor, this throws if the lock was lost meanwhile.
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw std::invalid_argument{"usage: order_pool URL FOLDER"};
    caslock::Client client{argv[1]};  // One for all threads. A held lock ties up no connection.

    std::vector<std::future<void>> pool(8);
    for (auto& thread : pool) {
        thread = std::async(std::launch::async, [&] {
            for (int order = 1; order <= 5; ++order) add_item(client, argv[2], order);
        });
    }
    for (auto& thread : pool) thread.get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
