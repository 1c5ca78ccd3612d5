#include "boundary.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

namespace caslock::c {
namespace {

// The message when no other can be allocated. It is never freed.
char no_memory[] = "there is not enough memory";

caslock_code code_of(ErrorKind kind) {
    switch (kind) {
        case ErrorKind::invalid:
            return CASLOCK_INVALID;
        case ErrorKind::unavailable:
            return CASLOCK_UNAVAILABLE;
        case ErrorKind::refused:
            return CASLOCK_REFUSED;
        case ErrorKind::table:
            return CASLOCK_TABLE;
        case ErrorKind::lost:
            return CASLOCK_LOST;
        case ErrorKind::deadlock:
            return CASLOCK_DEADLOCK;
        case ErrorKind::cancelled:
            return CASLOCK_CANCELLED;
    }
    return CASLOCK_FAILED;
}

}  // namespace

Failure failure_of(const Error& error) noexcept { return {code_of(error.kind()), error.what()}; }

Failure current_failure() noexcept {
    try {
        throw;
    } catch (const Busy&) {
        return {CASLOCK_BUSY, "the lock is busy: try again later, or give a longer wait"};
    } catch (const Error& error) {
        return failure_of(error);
    } catch (const std::bad_alloc&) {
        return {CASLOCK_FAILED, no_memory};
    } catch (const std::exception& error) {
        return {CASLOCK_FAILED, error.what()};
    } catch (...) {
        return {CASLOCK_FAILED, "an exception of an unknown type was thrown"};
    }
}

char* new_string(const std::string& text) {
    char* copy = strdup(text.c_str());
    if (copy == nullptr) throw std::bad_alloc{};
    return copy;
}

char* new_message(const char* text) noexcept {
    char* copy = strdup(text);
    return copy != nullptr ? copy : no_memory;
}

Duration from_ms(std::int64_t ms) noexcept {
    const auto most = to_ms(forever);
    return ms > most ? forever : std::chrono::milliseconds{ms < -most ? -most : ms};
}

std::int64_t to_ms(Duration duration) noexcept {
    return std::chrono::floor<std::chrono::milliseconds>(duration).count();
}

void throw_null(const char* name) {
    throw Error{ErrorKind::invalid, std::string{"the argument "} + name + " must not be NULL"};
}

}  // namespace caslock::c

const char* caslock_version() {
    // Too short to allocate, so it cannot throw.
    static const std::string version{caslock::version()};
    return version.c_str();
}

const char* caslock_code_name(caslock_code code) {
    static constexpr std::array names{"ok",    "busy", "invalid",  "unavailable", "refused",
                                      "table", "lost", "deadlock", "cancelled",   "failed"};
    const auto index = static_cast<std::size_t>(code);
    return index < names.size() ? names[index] : "unknown";
}

void caslock_string_free(char* text) {
    if (text != caslock::c::no_memory) std::free(text);
}
