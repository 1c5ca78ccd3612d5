#include "supervisor/terminal.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>

namespace caslock::cli {
namespace {

bool is_pipe(int descriptor) {
    struct stat file {};
    return fstat(descriptor, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

}  // namespace

Terminal::Terminal() : device_{open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)} {}

bool Terminal::is_for_command_alone() const {
    return exists() && tcgetpgrp(STDIN_FILENO) >= 0 && !is_pipe(STDOUT_FILENO) &&
           !is_pipe(STDERR_FILENO);
}

bool Terminal::belongs_to(pid_t group) const { return tcgetpgrp(device_.get()) == group; }

bool Terminal::hand_to(pid_t group) {
    if (!belongs_to(getpgrp())) return false;
    if (termios modes{}; !saved_modes_ && tcgetattr(device_.get(), &modes) == 0) {
        saved_modes_ = modes;
    }
    return tcsetpgrp(device_.get(), group) == 0;
}

bool Terminal::take_back(pid_t group) {
    if (!saved_modes_) return false;
    const pid_t holder = tcgetpgrp(device_.get());
    const bool abandoned = holder > 0 && kill(-holder, 0) < 0 && errno == ESRCH;
    return (holder == group || abandoned) && tcsetpgrp(device_.get(), getpgrp()) == 0;
}

void Terminal::restore_modes() const {
    if (saved_modes_) tcsetattr(device_.get(), TCSANOW, &*saved_modes_);
}

}  // namespace caslock::cli
