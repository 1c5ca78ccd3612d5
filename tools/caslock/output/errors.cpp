#include "output/errors.hpp"

namespace caslock::cli {

int exit_code::of(ErrorKind kind) {
    switch (kind) {
        case ErrorKind::invalid:
            return usage;
        case ErrorKind::table:
            return table;
        case ErrorKind::lost:
            return lost;
        case ErrorKind::deadlock:
            return deadlock;
        case ErrorKind::unavailable:
        case ErrorKind::refused:
        case ErrorKind::cancelled:
            break;
    }
    return unavailable;
}

void throw_usage_error(const std::string& message) { throw Error{ErrorKind::invalid, message}; }

}  // namespace caslock::cli
