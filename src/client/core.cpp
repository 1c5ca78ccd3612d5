#include "client/core.hpp"

#include "base/text.hpp"
#include "client/checks.hpp"
#include "client/reaper.hpp"
#include "client/release.hpp"

#include <utility>

namespace caslock::detail {

std::shared_ptr<Core> Core::make(std::string_view url, ClientOptions options) {
    check(options);
    std::shared_ptr<Core> core{new Core{url, std::move(options)}, [](Core* ended) {
                                   if (!ended->forked()) delete ended;
                               }};
    if (core->options.reap_every != forever) {
        core->reaper_ = start_thread([self = core.get()] { self->reap_until_closed(); });
    }
    return core;
}

Core::Core(std::string_view url, ClientOptions checked)
    : options{std::move(checked)},
      reporter{options.log, options.observer},
      table{url, options, reporter},
      keeper{table, reporter} {}

Core::Visit::Visit(Core& core) : core_{core} {
    if (core.forked()) {
        fail(ErrorKind::invalid, "this Client was inherited through fork: make a new one here");
    }
    const std::scoped_lock lock{core.mutex_};
    if (core.closed_) fail(ErrorKind::cancelled, "the Client is closed");
    ++core.visits_;
}

Core::Visit::~Visit() {
    const std::scoped_lock lock{core_.mutex_};
    if (--core_.visits_ == 0 && core_.closed_) core_.changed_.notify_all();
}

void Core::reap_until_closed() {
    const auto log_one = [&](const Reaped& reaped) {
        reporter.log(LogLevel::warning,
                     fmt::format("the reaper {} {}, held by {}",
                                 reaped.action == ReapAction::freed ? "freed" : "revoked",
                                 quote(reaped.name), printable(reaped.hold.owner)));
    };
    std::unique_lock lock{mutex_};
    do {
        lock.unlock();
        try {
            reap(*this, options.reap, log_one);
        } catch (const std::exception& error) {
            if (!closing().stop_requested()) {
                reporter.log(LogLevel::warning, fmt::format("the reaper failed: {}", error.what()));
            }
        }
        lock.lock();
    } while (!wait_until(changed_, lock, now() + options.reap_every, [&] { return closed_; }));
}

void Core::close() {
    if (forked()) return;
    std::unique_lock lock{mutex_};
    if (std::exchange(closed_, true)) {
        // The closer may be waiting for a callback, and that for this call.
        if (closer_ == std::this_thread::get_id() || is_our_thread()) return;
        wait_until(changed_, lock, now() + 4 * options.timeout, [&] { return !closer_; });
        return;
    }
    closer_ = std::this_thread::get_id();
    changed_.notify_all();
    lock.unlock();
    closing_.request_stop();
    lock.lock();
    changed_.wait(lock, [&] { return visits_ == 0; });
    lock.unlock();
    if (reaper_.joinable()) reaper_.join();

    sweeper.request_stop();
    // Holders hear of the loss before anyone else can be granted their locks.
    ignoring_errors([&] { release_all(*this, keeper.stop()); });
    sweeper.stop();
    table.store().close();
    reporter.close();

    lock.lock();
    closer_.reset();
    changed_.notify_all();
}

const std::shared_ptr<Core>& Access::core(const Locker& locker) {
    if (!locker.core_) fail(ErrorKind::invalid, "this Client or Session was moved from");
    return locker.core_;
}

}  // namespace caslock::detail
