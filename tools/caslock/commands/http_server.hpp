// Serves one page over HTTP, with GNU libmicrohttpd.
#pragma once

#include <functional>
#include <memory>
#include <string>

struct MHD_Daemon;

namespace caslock::cli {

class HttpServer {
public:
    struct Page {
        std::string path;
        std::string content_type;
        /// Called on the server's thread, for one request at a time. What it throws is answered
        /// with 503.
        std::function<std::string()> make;
    };

    /// `address` is PORT, :PORT, HOST:PORT or [IPv6]:PORT. With no host it is 127.0.0.1, and the
    /// port 0 is any that is free.
    HttpServer(const std::string& address, Page page);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;

    [[nodiscard]] const std::string& url() const { return url_; }

private:
    Page page_;
    std::string url_;
    std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_{nullptr, nullptr};
};

}  // namespace caslock::cli
