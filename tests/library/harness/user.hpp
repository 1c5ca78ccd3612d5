#pragma once

#include "support/database.hpp"

namespace caslock::test {

/// An account on a server that may not create tables. It is dropped at the end.
class User {
public:
    /// `admin_url` is of an account that may do anything. The password holds no quote or backslash.
    User(const Backend& backend, const std::string& admin_url,
         const std::string& password = "Secret_123");
    User(const User&) = delete;
    User& operator=(const User&) = delete;
    ~User();

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::string& url() const { return url_; }

    /// Changes the password, and with it url(). Open sessions go on.
    void change_password(const std::string& password);

    /// Grants these privileges on a lock table that exists, and SELECT on its format.
    void allow(const std::string& table,
               const std::string& privileges = "SELECT, INSERT, UPDATE, DELETE");

private:
    bool postgresql_;
    Sql admin_;
    std::string name_{unique_name("u")};
    std::string url_;
};

/// Every byte but letters and digits as %XX.
[[nodiscard]] std::string percent_encoded(std::string_view text);

}  // namespace caslock::test
