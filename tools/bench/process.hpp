#pragma once

#include "statistics.hpp"

#include "support/descriptor.hpp"

#include <sys/mman.h>
#include <sys/types.h>

#include <array>
#include <cerrno>
#include <functional>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

namespace bench {

/// A T that this process shares with those that it forks later.
template <class T>
class Shared {
    static_assert(std::is_trivially_destructible_v<T>);

public:
    Shared()
        : memory_{
              mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)} {
        if (memory_ == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "mmap"};
        new (memory_) T{};
    }
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared() { munmap(memory_, sizeof(T)); }

    T* operator->() const { return static_cast<T*>(memory_); }

private:
    void* memory_;
};

/// Runs a function in a fork of this process, which must have no other thread. The fork is killed
/// with its parent, when this is destroyed, or after ten minutes.
class Child {
public:
    explicit Child(const std::function<void()>& work);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    /// Waits for the end. Throws what the function threw.
    void join();
    /// Throws if it has ended.
    void expect_running();
    /// Waits until `reached` holds. Throws if the child ends first.
    void await(const std::function<bool()>& reached);

private:
    bool ended(int wait_options);

    Shared<std::array<char, 1024>> error_;
    pid_t pid_;
};

/// Holds forked processes back, at no cost in CPU, and lets all go at once.
class Gate {
public:
    Gate();

    void wait() const;
    void open() const;

private:
    caslock::test::Descriptor descriptor_;
};

struct Finished {
    std::string output{};
    Milliseconds took{};
    double peak_bytes{};
};

/// Runs a program from the PATH. Throws unless it exits with 0.
Finished run_program(std::vector<std::string> arguments);

/// The caslock command of this build.
std::string command_path();

/// What this process uses.
struct Usage {
    double resident_bytes{};
    double threads{};
    Seconds cpu{};
};

Usage usage();

}  // namespace bench
