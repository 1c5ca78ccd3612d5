// A hundred coroutines on one thread take turns at one lock. No thread waits for it.
//
//     asio_coroutines postgresql://app@db1,db2/prod
#include <caslock/caslock.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <iostream>

namespace asio = boost::asio;
using namespace std::chrono_literals;

// Makes a callback that resumes a coroutine on its own executor, and keeps that running till then.
template <class Handler>
auto resume_with_result(Handler handler) {
    const auto executor = asio::prefer(asio::get_associated_executor(handler),
                                       asio::execution::outstanding_work.tracked);
    return [executor, shared = std::make_shared<Handler>(std::move(handler))](auto result) {
        asio::post(executor, [resume = std::move(*shared), value = std::move(result)]() mutable {
            resume(std::move(value));
        });
    };
}

using Attempt = caslock::Result<std::optional<caslock::Lock>>;

asio::awaitable<Attempt> try_acquire(caslock::Locker& locker, const std::string& name,
                                     caslock::Duration wait) {
    return asio::async_initiate<decltype(asio::use_awaitable), void(Attempt)>(
        [&locker, name, wait](auto handler) {
            locker.try_acquire_async(name, {.wait = wait}, resume_with_result(std::move(handler)));
        },
        asio::use_awaitable);
}

asio::awaitable<void> deposit(caslock::Client& client, int& balance) {
    auto attempt = co_await try_acquire(client, "accounts.42", caslock::forever);
    auto lock = attempt.get().value();  // get() throws what a blocking call would.

    const int before = balance;
    asio::steady_timer work{co_await asio::this_coro::executor, 1ms};
    co_await work.async_wait(asio::use_awaitable);
    balance = before + 1;

    lock.release_async();  // The destructor would block the loop for a round trip.
}

asio::awaitable<void> maintain(caslock::Client& client) {
    auto attempt = co_await try_acquire(client, "maintenance", 100ms);
    auto lock = attempt.get();
    std::cout << (lock ? "maintaining\n" : "maintenance is busy\n");
    if (lock) lock->release_async();
}

int main(int argc, char** argv) try {
    if (argc != 2) throw std::invalid_argument{"usage: asio_coroutines URL"};
    asio::io_context loop;  // It outlives the Client, whose callbacks post to it.
    caslock::Client client{argv[1]};
    const auto rethrow = [](const std::exception_ptr& error) {
        if (error) std::rethrow_exception(error);
    };

    int balance = 0;
    for (int i = 0; i < 100; ++i) asio::co_spawn(loop, deposit(client, balance), rethrow);
    loop.run();
    std::cout << "the balance is " << balance << '\n';

    asio::co_spawn(loop, maintain(client), rethrow);
    loop.restart();
    loop.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
