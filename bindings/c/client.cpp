// Clients and sessions.
#include "boundary.hpp"
#include "handles.hpp"

using namespace caslock;
using namespace caslock::c;

struct caslock_session {
    Session session;
    caslock_locker locker{session};
};

caslock_code caslock_client_new(const char* url, const caslock_client_options* options,
                                caslock_client** client, char** message) {
    return guarded(message, [&] {
        auto& result = cleared(client, "client");
        result = new caslock_client{
            Client{required(url, "url"), options != nullptr ? options->options : ClientOptions{}}};
    });
}

void caslock_client_close(caslock_client* client) {
    guarded(nullptr, [&] { required(client, "client")->client.close(); });
}

// It closes first, since the callbacks that run meanwhile may still use the handle.
void caslock_client_free(caslock_client* client) {
    caslock_client_close(client);
    free_handle(client);
}

caslock_code caslock_client_database(const caslock_client* client, char** database,
                                     char** message) {
    return guarded(message, [&] {
        auto& result = cleared(database, "database");
        result = new_string(required(client, "client")->client.database());
    });
}

caslock_locker* caslock_client_locker(caslock_client* client) {
    return client != nullptr ? &client->locker : nullptr;
}

caslock_code caslock_session_new(caslock_client* client, caslock_session** session,
                                 char** message) {
    return guarded(message, [&] {
        auto& result = cleared(session, "session");
        result = new caslock_session{required(client, "client")->client.session()};
    });
}

void caslock_session_free(caslock_session* session) { free_handle(session); }

int64_t caslock_session_id(const caslock_session* session) {
    return session != nullptr ? session->session.id() : 0;
}

uint32_t caslock_session_hold_count(const caslock_session* session, const char* name) {
    std::size_t count = 0;
    guarded(nullptr, [&] {
        count = required(session, "session")->session.hold_count(required(name, "name"));
    });
    return static_cast<uint32_t>(count);
}

caslock_locker* caslock_session_locker(caslock_session* session) {
    return session != nullptr ? &session->locker : nullptr;
}
