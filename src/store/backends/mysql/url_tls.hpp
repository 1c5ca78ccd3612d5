// What the parameters of a mysql:// URL say of TLS, in the words of every driver.
#pragma once

#include "store/backends/mysql/url.hpp"

namespace caslock::store::mysql {

class TlsParameters {
public:
    /// Returns whether `parameter` is about TLS. Throws Error `invalid` if it cannot be applied.
    bool read(const UrlParameter& parameter, const Url& url);
    /// Throws Error `invalid` if they contradict each other.
    [[nodiscard]] TlsSettings settle(bool on_a_socket) const;

private:
    bool read_text(const UrlParameter& parameter, const Url& url);
    bool read_switch(const UrlParameter& parameter, const Url& url);
    bool read_check(const UrlParameter& parameter);
    void demand(Tls least);
    void allow(Tls most);
    /// A demand for TLS, with a check of the certificate unless another parameter waives that.
    void turn_on(Tls usual);
    void state(Tls mode);

    TlsSettings settings_;
    Tls least_ = Tls::off;
    Tls most_ = Tls::verify_identity;
    Tls usual_ = Tls::off;
    bool stated_ = false;
    bool from_prisma_ = false;
};

}  // namespace caslock::store::mysql
