#include "supervisor/children.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace caslock::cli {

void Children::collect() {
    pid_t child = 0;
    for (int news = 0; (child = waitpid(-1, &news, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (WIFSTOPPED(news)) {
            if (command != (command_ended ? getpgid(child) : child)) continue;
            stopped = child;
            stop_signal = WSTOPSIG(news);
        } else if (child == command && !command_ended) {
            command_ended = true;
            status = news;
        }
    }
    none_left = child < 0;
}

}  // namespace caslock::cli
