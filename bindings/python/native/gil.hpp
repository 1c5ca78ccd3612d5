// No thread of the library ever takes the GIL or owns a Python object. So Python's threads may
// call the library with or without it, and let go of it only so that others run while they wait.
#pragma once

#include <nanobind/nanobind.h>

#include <caslock/error.hpp>
#include <caslock/process.hpp>

#include <unistd.h>

#include <memory>

namespace caslock::python {

/// Releases the GIL for a scope.
class WithoutGil {
public:
    WithoutGil() : state_{PyEval_SaveThread()} {}
    WithoutGil(const WithoutGil&) = delete;

    // At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack. That would
    // abort the process here, so the thread sleeps instead.
    ~WithoutGil() {
        try {
            PyEval_RestoreThread(state_);
        } catch (...) {
            for (;;) pause();
        }
    }

private:
    PyThreadState* state_;
};

/// Owns what other threads use too. The child of a fork neither uses nor destroys it, since one of
/// those threads may have been in the middle of it.
template <class Value>
class ProcessLocal {
public:
    explicit ProcessLocal(std::shared_ptr<Value> value)
        : value_{std::make_unique<std::shared_ptr<Value>>(std::move(value))} {}
    ProcessLocal(ProcessLocal&&) noexcept = default;
    ~ProcessLocal() {
        if (inherited()) std::ignore = value_.release();
    }

    [[nodiscard]] bool inherited() const { return process_id() != pid_; }

    [[nodiscard]] const std::shared_ptr<Value>& get() const {
        if (inherited()) throw Error{ErrorKind::cancelled, "the call began before a fork"};
        return *value_;
    }

private:
    std::unique_ptr<std::shared_ptr<Value>> value_;
    pid_t pid_{process_id()};
};

}  // namespace caslock::python
