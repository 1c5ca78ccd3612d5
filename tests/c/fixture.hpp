// Owners for the C handles, and the fixture of the tests that use them.
#pragma once

#include "library/harness/mailbox.hpp"
#include "support/backend_test.hpp"

#include <caslock/caslock.h>
#include <caslock/admin.hpp>

#include <memory>
#include <string>
#include <utility>

namespace caslock::test {

using namespace std::chrono_literals;

/// Owns a handle, and converts to it.
template <class Value, void (*free_value)(Value*)>
class Owned {
public:
    Owned() = default;
    explicit Owned(Value* value) : value_{value} {}
    Owned(Owned&& other) noexcept : value_{other.release()} {}
    ~Owned() { reset(); }

    operator Value*() const { return value_; }
    /// For a function's result.
    Value** out() { return reset(), &value_; }
    void reset() { free_value(release()); }
    Value* release() { return std::exchange(value_, nullptr); }

private:
    Value* value_{};
};

using CText = Owned<char, caslock_string_free>;
using CClient = Owned<caslock_client, caslock_client_free>;
using CSession = Owned<caslock_session, caslock_session_free>;
using CLock = Owned<caslock_lock, caslock_lock_free>;
using CCancel = Owned<caslock_cancel, caslock_cancel_free>;
using CStatus = Owned<caslock_status, caslock_status_free>;

struct CClientOptions : Owned<caslock_client_options, caslock_client_options_free> {
    CClientOptions() { EXPECT_EQ(caslock_client_options_new(out(), nullptr), CASLOCK_OK); }
};

struct COptions : Owned<caslock_acquire_options, caslock_acquire_options_free> {
    COptions() { EXPECT_EQ(caslock_acquire_options_new(out(), nullptr), CASLOCK_OK); }
};

/// Whether there is a message, with `part` in it.
inline testing::AssertionResult says(const char* message, std::string_view part) {
    if (message == nullptr) return testing::AssertionFailure() << "there is no message";
    return testing::AssertionResult{std::string_view{message}.find(part) != std::string_view::npos}
           << message;
}

/// What a callback was given.
struct CAnswer {
    caslock_code code{};
    std::string message;
    std::vector<CLock> locks{};
};

/// The context of its own callbacks.
struct CAnswers : Mailbox<CAnswer> {
    static void of_locks(void* self, caslock_code code, const char* message,
                         caslock_lock* const* locks, uint32_t count) {
        EXPECT_EQ(message == nullptr, code == CASLOCK_OK);
        CAnswer answer{code, message != nullptr ? message : ""};
        for (uint32_t index = 0; index < count; ++index) answer.locks.emplace_back(locks[index]);
        static_cast<CAnswers*>(self)->callback()(std::move(answer));
    }
    static void of_lock(void* self, caslock_code code, const char* message, caslock_lock* lock) {
        of_locks(self, code, message, &lock, lock != nullptr ? 1 : 0);
    }
    static void of_release(void* self, caslock_code code, const char* message) {
        of_locks(self, code, message, nullptr, 0);
    }
};

class CTest : public BackendTest {
protected:
    /// On this test's table, with time enough for a busy machine.
    [[nodiscard]] CClientOptions client_options() const {
        CClientOptions made;
        EXPECT_EQ(caslock_client_options_set_table(made, table().c_str()), CASLOCK_OK);
        EXPECT_EQ(caslock_client_options_set_timeout(made, 30'000), CASLOCK_OK);
        return made;
    }

    static CClient new_client(const std::string& to, const CClientOptions& with) {
        CClient made;
        CText why;
        EXPECT_EQ(caslock_client_new(to.c_str(), with, made.out(), why.out()), CASLOCK_OK) << why;
        return made;
    }

    static CLock take(caslock_locker* by, const char* name, const COptions& with = {}) {
        CLock taken;
        CText why;
        EXPECT_EQ(caslock_acquire(by, name, with, taken.out(), why.out()), CASLOCK_OK) << why;
        return taken;
    }

    /// Asks through `locker` with `options`, and lets go at once.
    caslock_code attempt(const char* name) {
        return caslock_try_acquire(locker, name, options, CLock{}.out(), message.out());
    }

    CStatus status(const char* name) {
        CStatus seen;
        EXPECT_EQ(caslock_client_status(client, name, seen.out(), message.out()), CASLOCK_OK)
            << message;
        return seen;
    }

    [[nodiscard]] bool has_waiters(const char* name, uint32_t count) {
        return eventually([&] { return caslock_status_waiter_count(status(name)) == count; });
    }

    CText message;
    COptions options;
    CAnswers answers;
    /// Another user of the table, through the C++ API.
    Client rival{url(), {.table = table(), .timeout = 30s}};
    CClient client = new_client(url(), client_options());
    caslock_locker* locker = caslock_client_locker(client);
};

}  // namespace caslock::test
