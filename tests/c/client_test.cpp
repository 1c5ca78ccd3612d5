// Client options, the callbacks among them, and the end of a client.
#include "fixture.hpp"
#include "library/harness/user.hpp"
#include "support/proxy.hpp"
#include "support/url.hpp"

#include <sys/wait.h>

#include <atomic>
namespace caslock::test {
namespace {

void keep_line(void* lines, caslock_log_level level, const char* message) {
    if (level == CASLOCK_LOG_WARNING)
        static_cast<Mailbox<std::string>*>(lines)->callback()(message);
}

void keep_event(void* events, caslock_event_kind kind, const char* name, int64_t token,
                int64_t duration_us, const char* detail) {
    static_cast<Mailbox<Event>*>(events)->callback()(
        {static_cast<EventKind>(kind), name, token, Duration{duration_us}, detail});
}

class CClients : public CTest {};
CASLOCK_TEST_ON(CClients, all_backends());

TEST_P(CClients, NameTheirDatabaseAndMayLeaveTheTableUncreated) {
    CText database;
    EXPECT_EQ(caslock_client_database(client, database.out(), nullptr), CASLOCK_OK);
    EXPECT_STREQ(database, rival.database().c_str());

    const auto with = client_options();
    caslock_client_options_set_create_table(with, 0);
    const auto modest = new_client(url(), with);
    locker = caslock_client_locker(modest);
    EXPECT_EQ(attempt("job"), CASLOCK_TABLE);
    EXPECT_TRUE(says(message, table()));
}

TEST_P(CClients, TellTheObserver) {
    Mailbox<Event> events;
    const auto with = client_options();
    caslock_client_options_set_observer(with, keep_event, &events);
    const auto observed = new_client(url(), with);
    locker = caslock_client_locker(observed);
    const auto next = [&](caslock_event_kind kind) {
        auto event = events.take();
        while (static_cast<caslock_event_kind>(event.kind) != kind) event = events.take();
        return event;
    };

    const auto lock = take(locker, "job");
    const auto granted = next(CASLOCK_EVENT_GRANTED);
    EXPECT_EQ(granted.name, "job");
    EXPECT_EQ(granted.token, caslock_lock_token(lock));
    caslock_acquire_options_set_wait(options, 20);
    EXPECT_EQ(attempt("job"), CASLOCK_BUSY);
    const auto busy = next(CASLOCK_EVENT_BUSY);
    EXPECT_GE(busy.duration, 15ms);
    EXPECT_EQ(busy.detail, caslock_lock_owner(lock));
}

TEST_P(CClients, LogWhatTheirReaperDoes) {
    const auto spared = rival.acquire("a.job"), hit = rival.acquire("b.job");
    Mailbox<std::string> lines;
    const auto with = client_options();
    caslock_client_options_set_log(with, keep_line, &lines);
    caslock_client_options_set_reap_every(with, 600'000);
    caslock_client_options_set_reap_prefix(with, "b.");
    caslock_client_options_set_reap_held_longer(with, 0);
    const auto state_after_a_pass = [&](int32_t dry_run) {
        caslock_client_options_set_reap_dry_run(with, dry_run);
        const auto reaper = new_client(url(), with);
        auto line = lines.take();
        while (!line.starts_with("the reaper revoked")) line = lines.take();
        EXPECT_TRUE(says(line.c_str(), "b.job"));
        return caslock_hold_state(caslock_status_hold(status("b.job"), 0));
    };
    EXPECT_EQ(state_after_a_pass(1), CASLOCK_STATE_HELD);
    EXPECT_EQ(state_after_a_pass(0), CASLOCK_STATE_REVOKED);
}

TEST_P(CClients, EndTheirWaitsAndLocksWhenFreed) {
    const auto theirs = rival.acquire("theirs");
    const auto lock = take(locker, "ours");
    CSession session;
    ASSERT_EQ(caslock_session_new(client, session.out(), nullptr), CASLOCK_OK);
    ASSERT_EQ(
        caslock_acquire_async(locker, "theirs", nullptr, CAnswers::of_lock, &answers, nullptr),
        CASLOCK_OK);

    client.reset();
    ASSERT_EQ(answers.size(), 1);
    EXPECT_EQ(answers.take().code, CASLOCK_CANCELLED);
    EXPECT_EQ(caslock_lock_release(lock, nullptr), CASLOCK_LOST);
    EXPECT_TRUE(rival.try_acquire("ours"));
    EXPECT_EQ(caslock_acquire_async(caslock_session_locker(session), "other", nullptr,
                                    CAnswers::of_lock, &answers, nullptr),
              CASLOCK_CANCELLED);
    EXPECT_EQ(answers.size(), 0);
}

TEST_P(CClients, AreInertInTheChildOfAFork) {
    auto lock = take(locker, "job");
    ASSERT_EQ(caslock_lock_on_lost(
                  lock, [](void*, caslock_lock*) {}, nullptr, nullptr),
              CASLOCK_OK);
    const auto child = fork();
    if (child == 0) {
        const bool inert = caslock_lock_held(lock) == 0 && attempt("other") == CASLOCK_INVALID &&
                           caslock_lock_release(lock, nullptr) == CASLOCK_LOST;
        lock.reset();
        client.reset();
        _exit(inert ? 0 : 1);
    }
    int end = -1;
    ASSERT_EQ(waitpid(child, &end, 0), child);
    EXPECT_EQ(end, 0);
    EXPECT_EQ(caslock_lock_renew(lock, nullptr), CASLOCK_OK);
}

class CPasswords : public CTest {
protected:
    CPasswords() {
        Admin{rival}.init();
        user.allow(table());
    }

    /// The URL has no password.
    CClient asking(const std::string& server, caslock_credential_callback callback, void* context) {
        auto address = Url::parse(server);
        address.password.clear();
        const auto with = client_options();
        caslock_client_options_set_timeout(with, timeout_ms);
        caslock_client_options_set_password(with, callback, context);
        auto made = new_client(address.str(), with);
        locker = caslock_client_locker(made);
        return made;
    }

    static void give(void* text, caslock_credential* password) {
        EXPECT_EQ(caslock_credential_set(password, nullptr), CASLOCK_INVALID);
        EXPECT_EQ(caslock_credential_set(password, *static_cast<std::atomic<const char*>*>(text)),
                  CASLOCK_OK);
    }

    User user{backend(), url(), "First_123"};
    int64_t timeout_ms = 30'000;
};
CASLOCK_TEST_ON(CPasswords, backends({"postgresql", "mariadb"}));

TEST_P(CPasswords, ALockOutlivesAChangeOfPassword) {
    std::atomic<const char*> password = "First_123";
    Proxy proxy{user.url()};
    const auto rotating = asking(proxy.url(), give, &password);
    const auto lock = take(locker, "job");

    const bool postgresql = backend().engine == Engine::postgresql;
    sql().execute("ALTER USER " + user.name() + (postgresql ? " PASSWORD" : " IDENTIFIED BY") +
                  " 'Second_456'");
    password = "Second_456";
    proxy.kill_connections();
    EXPECT_EQ(caslock_lock_renew(lock, message.out()), CASLOCK_OK) << message;
    EXPECT_EQ(caslock_lock_release(lock, message.out()), CASLOCK_OK) << message;
}

TEST_P(CPasswords, AWrongOneIsRefusedAndNotShown) {
    std::atomic<const char*> password = "Wrong_789";
    const auto wrong = asking(user.url(), give, &password);
    ASSERT_EQ(attempt("job"), CASLOCK_REFUSED);
    EXPECT_FALSE(says(message, "Wrong_789"));
}

TEST_P(CPasswords, ACallbackThatGivesNoneFailsTheConnect) {
    timeout_ms = 1000;
    const auto failing = asking(
        user.url(),
        [](void*, caslock_credential* password) {
            caslock_credential_set(password, "First_123");
            caslock_credential_fail(password, "the vault is sealed");
        },
        nullptr);
    EXPECT_EQ(attempt("job"), CASLOCK_UNAVAILABLE);
    EXPECT_TRUE(says(message, "the vault is sealed"));

    const auto silent = asking(
        user.url(), [](void*, caslock_credential*) {}, nullptr);
    EXPECT_EQ(attempt("job"), CASLOCK_UNAVAILABLE);
    EXPECT_TRUE(says(message, "caslock_credential_set"));
}

TEST_P(CPasswords, TheWholeUrlMayBeRefreshed) {
    std::atomic<const char*> fresh = user.url().c_str();
    auto stale = Url::parse(user.url());
    stale.user = "retired";
    const auto with = client_options();
    caslock_client_options_set_refresh_url(with, give, &fresh);
    const auto refreshed = new_client(stale.str(), with);
    locker = caslock_client_locker(refreshed);
    EXPECT_EQ(attempt("job"), CASLOCK_OK) << message;
}

// As when its file is read while it is being written. What follows the colon then reads as a port.
TEST_P(CPasswords, AUrlThatIsCutShortShowsNoPartOfItsPassword) {
    const auto scheme = user.url().substr(0, user.url().find(':'));
    for (const auto* rest : {"://app:54321", "://app:54321/secret", "://app:54321secret"}) {
        const auto cut = scheme + rest;
        std::atomic<const char*> fresh = cut.c_str();
        const auto with = client_options();
        caslock_client_options_set_timeout(with, 300);
        caslock_client_options_set_refresh_url(with, give, &fresh);
        const auto refreshed = new_client(user.url(), with);
        locker = caslock_client_locker(refreshed);
        EXPECT_NE(attempt("job"), CASLOCK_OK);
        EXPECT_FALSE(says(message, "app:54321")) << message;
        EXPECT_FALSE(says(message, "secret")) << message;
    }
}

}  // namespace
}  // namespace caslock::test
