// What every C function does with its arguments, its results and its exceptions.
#pragma once

#include <caslock/caslock.h>
#include <caslock/error.hpp>
#include <caslock/types.hpp>

#include <pthread.h>

#include <string>

namespace caslock::c {

/// No C++ error stands for a busy lock.
struct Busy {};

struct Failure {
    caslock_code code;
    const char* message;
};

/// Both messages last as long as the exception.
Failure failure_of(const Error& error) noexcept;
Failure current_failure() noexcept;

/// Both are for caslock_string_free(). The first throws if there is no memory.
char* new_string(const std::string& text);
char* new_message(const char* text) noexcept;

/// Saturates, so that CASLOCK_FOREVER is `forever` and nothing overflows into a valid value.
Duration from_ms(std::int64_t ms) noexcept;
std::int64_t to_ms(Duration duration) noexcept;

[[noreturn]] void throw_null(const char* name);

template <class Pointer>
Pointer required(Pointer pointer, const char* name) {
    if (pointer == nullptr) throw_null(name);
    return pointer;
}

/// Call it first, so that the result is NULL after any failure.
template <class Value>
Value*& cleared(Value** result, const char* name) {
    return *required(result, name) = nullptr;
}

/// Runs the body of a C function. pthread_cancel() would unwind through it, and so is put off.
template <class Body>
caslock_code guarded(char** message, const Body& body) noexcept {
    int cancel_state{};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    caslock_code code = CASLOCK_OK;
    if (message != nullptr) *message = nullptr;
    try {
        body();
    } catch (...) {
        const auto failure = current_failure();
        code = failure.code;
        if (message != nullptr) *message = new_message(failure.message);
    }
    pthread_setcancelstate(cancel_state, nullptr);
    return code;
}

template <class Handle>
caslock_code new_handle(Handle** result, const char* name, char** message) {
    return guarded(message, [&] {
        auto& handle = cleared(result, name);
        handle = new Handle{};
    });
}

template <class Handle>
void free_handle(Handle* handle) noexcept {
    guarded(nullptr, [&] { delete handle; });
}

}  // namespace caslock::c
