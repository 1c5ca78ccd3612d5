#pragma once

#include <caslock/types.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace caslock::detail {

class Ownership;

OwnerId new_owner_id();
/// The same, from bits that are random already.
OwnerId owner_id_from(std::uint64_t bits);
/// "host:pid:id".
std::string owner_label(OwnerId id);
/// 0 if the label has none.
OwnerId owner_id_of(std::string_view label);

/// A session, and the names that it holds. Thread-safe, since its Locks may move to other threads.
class Owner {
public:
    [[nodiscard]] OwnerId id() const { return id_; }
    [[nodiscard]] const std::string& label() const { return label_; }

    [[nodiscard]] std::shared_ptr<Ownership> find(std::string_view name) const;
    [[nodiscard]] bool holds_any() const;
    void add(const std::shared_ptr<Ownership>& ownership);
    void remove(const Ownership& ownership);

    /// Whether an asynchronous request has not yet reached its callback.
    std::atomic<bool> request_pending = false;

private:
    const OwnerId id_ = new_owner_id();
    const std::string label_ = owner_label(id_);
    mutable std::mutex mutex_;
    std::map<std::string, std::weak_ptr<Ownership>, std::less<>> holds_;
};

/// Unlike a std::thread::id, it never passes to a later thread.
std::uint64_t this_thread_number();

/// The session of each thread that holds or awaits a Mutex. They are not thread_local, since those
/// end before static destructors run. Thread-safe.
class ThreadOwners {
public:
    [[nodiscard]] std::shared_ptr<Owner> mine();

private:
    std::mutex mutex_;
    std::map<std::uint64_t, std::weak_ptr<Owner>> owners_;
};

}  // namespace caslock::detail
