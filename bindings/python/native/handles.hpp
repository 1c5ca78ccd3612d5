// The library's objects as Python owns them. Their destructors wait without the GIL.
#pragma once

#include "gil.hpp"
#include "mailbox.hpp"
#include "password.hpp"

#include <caslock/caslock.hpp>
#include <caslock/once.hpp>

#include <thread>

namespace caslock::python {

/// One of the locks that were granted together. They stay side by side, as release_all() wants.
class LockHandle {
public:
    using Set = std::shared_ptr<std::vector<Lock>>;

    LockHandle(Set set, std::size_t index) : lock{(*set)[index]}, set_{std::move(set)} {}
    LockHandle(LockHandle&&) noexcept = default;
    ~LockHandle() {
        if (!set_) return;
        std::optional<WithoutGil> released;
        if (lock.held() || !lock.why_lost().empty()) released.emplace();
        const Lock last{std::move(lock)};
    }

    static LockHandle alone(Lock granted) {
        auto set = std::make_shared<std::vector<Lock>>();
        set->push_back(std::move(granted));
        return {std::move(set), 0};
    }

    /// No handle of the set may be destroyed meanwhile.
    void release_set() { release_all(*set_); }
    void let_go_set() { let_go_all(*set_); }

    /// Posts `ticket` when the lock is lost.
    void post_loss(Mailbox& mailbox, Ticket ticket) {
        on_loss_.emplace_back(
            std::make_shared<OnLoss>(lock.lost(), [&mailbox, ticket] { mailbox.post(ticket); }));
    }

    Lock& lock;

private:
    using OnLoss = std::stop_callback<std::function<void()>>;
    Set set_;
    std::vector<ProcessLocal<OnLoss>> on_loss_;
};

/// One call of a job that runs once in each period.
class OnceHandle {
public:
    OnceHandle(Period period, bool retry, Duration start_within)
        : period_{std::move(period)},
          retry_{retry ? Retry::allowed : Retry::forbidden},
          start_within_{start_within} {}

    /// Returns nothing if the job is done, skipped or busy.
    std::optional<std::vector<Lock>> acquire(Client& client, const std::string& name,
                                             const AcquireOptions& options) {
        auto& once = once_.emplace(
            try_acquire_once(client, {name}, period_, options, retry_, start_within_));
        return once ? std::optional{std::move(once.locks())} : std::nullopt;
    }

    void succeed() {
        if (!once_) throw Error{ErrorKind::invalid, "the job has not asked for its lock"};
        once_->succeed();
    }

private:
    Period period_;
    Retry retry_;
    Duration start_within_;
    std::optional<Once> once_;
};

class ClientHandle {
public:
    ClientHandle(std::string_view url, ClientOptions options, Mailbox& notices, Ticket ask_password)
        : password_{std::make_shared<Password>(notices, ask_password, options.timeout)} {
        if (ask_password != 0) options.password = [asked = password()] { return asked->get(); };
        client_ = std::make_shared<Client>(url, std::move(options));
        std::erase_if(all(), [](const auto& each) { return each.expired(); });
        all().push_back(client_);
    }
    ClientHandle(const ClientHandle&) = delete;
    ~ClientHandle() {
        const bool exiting = Py_IsInitialized() == 0;
        const WithoutGil released;
        if (exiting || client_->idle() || !close_once_idle()) client_->close();
    }

    [[nodiscard]] Client& client() const { return *client_; }
    [[nodiscard]] const std::shared_ptr<Password>& password() const { return password_.get(); }

    /// For the very end of the process, when no other thread can run Python, and so none works on
    /// under a lock that this has released.
    static void close_all() {
        for (const auto& each : all()) {
            if (const auto client = each.lock()) client->close();
        }
    }

private:
    static constexpr std::chrono::milliseconds idle_check_interval{20};

    // A release may be waiting for the transaction of the very code that has dropped the client.
    [[nodiscard]] bool close_once_idle() const try {
        std::thread{[client = client_] {
            while (!client->idle()) std::this_thread::sleep_for(idle_check_interval);
            client->close();
        }}.detach();
        return true;
    } catch (const std::system_error&) {
        return false;
    }

    // The GIL guards it.
    static std::vector<std::weak_ptr<Client>>& all() {
        static auto* const clients = new std::vector<std::weak_ptr<Client>>;
        return *clients;
    }

    ProcessLocal<Password> password_;
    std::shared_ptr<Client> client_;
};

}  // namespace caslock::python
