#include "store/backends/rotating_login.hpp"

#include "base/text.hpp"

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace caslock::store {
namespace {

using LoginCallback = std::function<std::string()>;

std::string ask(const LoginCallback& callback, std::string_view what) {
    std::string cause = "it threw";
    try {
        return callback();
    } catch (const std::exception& error) {
        cause = printable(error.what());
    } catch (...) {  // The thread that connects must live on.
    }
    throw Failure{Fault::unavailable,
                  fmt::format("the callback for its {} failed: {}", what, cause)};
}

// A file or a program's output ends in a line break.
std::string clean_password(std::string password) {
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (password.find('\0') == std::string::npos) return password;
    throw Failure{Fault::refused, "the callback gave a password with a NUL, which no driver takes"};
}

class RotatingLogin final : public Database {
public:
    RotatingLogin(OpenDatabase open, Url url, std::unique_ptr<Database> first,
                  const ClientOptions& options)
        : open_{std::move(open)},
          url_{std::move(url)},
          first_{std::move(first)},
          password_{options.password},
          refresh_url_{options.refresh_url} {}

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        try {
            auto connection = database_for(current_url())->connect();
            logged_in_ = true;
            return connection;
        } catch (Failure& failure) {
            // The server and the callback never change over at the same instant.
            if (failure.fault == Fault::refused && logged_in_) failure.fault = Fault::unavailable;
            throw;
        }
    }

    void close() const override {
        closed_ = true;
        const std::scoped_lock lock{callbacks_};
        password_ = refresh_url_ = nullptr;
    }

    [[nodiscard]] UrlOptions options() const override { return first_->options(); }
    [[nodiscard]] std::string schema() const override { return first_->schema(); }
    [[nodiscard]] bool has_search_path() const override { return first_->has_search_path(); }
    [[nodiscard]] std::string default_schema() const override { return first_->default_schema(); }
    [[nodiscard]] std::string describe() const override { return first_->describe(); }
    [[nodiscard]] Capabilities offers() const override { return first_->offers(); }
    [[nodiscard]] const Dialect& dialect() const override { return first_->dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        return first_->in_transaction(sql);
    }

private:
    [[nodiscard]] Url current_url() const {
        const std::shared_lock lock{callbacks_};
        if (closed_) throw Failure{Fault::unavailable, "the Client is closed"};
        auto url = refresh_url_ ? split_url(ask(refresh_url_, "URL")) : url_;
        url.directory = url_.directory;
        if (password_) url.password = clean_password(ask(password_, "password"));
        return url;
    }

    // A database remembers which of its hosts works, so it is kept until the login changes.
    [[nodiscard]] std::shared_ptr<const Database> database_for(const Url& url) const {
        const std::scoped_lock lock{mutex_};
        if (latest_ && url == latest_url_) return latest_;
        std::shared_ptr<const Database> next = open_(url);
        if (next->address() != first_->address() || next->schema() != first_->schema() ||
            next->options() != first_->options()) {
            // It is not shown: in a URL that is cut short, the password reads as a port and a path.
            throw Failure{Fault::refused,
                          "its URL is refused, since it now names another database, schema or "
                          "option: change only the login, or start the program again"};
        }
        latest_url_ = url;
        return latest_ = next;
    }

    const OpenDatabase open_;
    const Url url_;
    const std::unique_ptr<Database> first_;
    mutable std::atomic<bool> logged_in_ = false;
    mutable std::atomic<bool> closed_ = false;

    mutable std::shared_mutex callbacks_;  // Shared while one of them runs.
    mutable LoginCallback password_;
    mutable LoginCallback refresh_url_;

    mutable std::mutex mutex_;
    mutable Url latest_url_;
    mutable std::shared_ptr<const Database> latest_;
};

}  // namespace

std::unique_ptr<Database> open_with_login(OpenDatabase open, const Url& url,
                                          const ClientOptions& options) {
    auto first = open(url);
    if (first->embedded() || (!options.password && !options.refresh_url)) return first;
    return std::make_unique<RotatingLogin>(std::move(open), url, std::move(first), options);
}

}  // namespace caslock::store
