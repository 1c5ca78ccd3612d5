// The library's objects as Python owns them. Their destructors wait without the GIL.
#pragma once

#include "gil.hpp"
#include "mailbox.hpp"
#include "password.hpp"

#include <caslock/caslock.hpp>

namespace caslock::python {

class LockHandle {
public:
    explicit LockHandle(Lock granted) : lock{std::move(granted)} {}
    LockHandle(LockHandle&&) noexcept = default;
    ~LockHandle() {
        if (!lock.held()) return;
        const WithoutGil released;
        const Lock last{std::move(lock)};
    }

    /// Posts `ticket` when the lock is lost.
    void post_loss(Mailbox& mailbox, Ticket ticket) {
        on_loss_.emplace_back(
            std::make_shared<OnLoss>(lock.lost(), [&mailbox, ticket] { mailbox.post(ticket); }));
    }

    Lock lock;

private:
    using OnLoss = std::stop_callback<std::function<void()>>;
    std::vector<ProcessLocal<OnLoss>> on_loss_;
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
        const WithoutGil released;
        client_->close();
    }

    [[nodiscard]] Client& client() const { return *client_; }
    [[nodiscard]] const std::shared_ptr<Password>& password() const { return password_.get(); }

    /// For the very end of the interpreter. No daemon thread can run Python by then, so none works
    /// on under a lock that this has released.
    static void close_all() {
        for (const auto& each : all()) {
            if (const auto client = each.lock()) client->close();
        }
    }

private:
    // The GIL guards it.
    static std::vector<std::weak_ptr<Client>>& all() {
        static auto* const clients = new std::vector<std::weak_ptr<Client>>;
        return *clients;
    }

    ProcessLocal<Password> password_;
    std::shared_ptr<Client> client_;
};

}  // namespace caslock::python
