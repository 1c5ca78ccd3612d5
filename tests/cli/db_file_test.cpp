// --db-file, while the credentials in it change.
#include "../library/harness/user.hpp"
#include "fixture.hpp"
#include "support/proxy.hpp"
#include "support/url.hpp"

#include <filesystem>

namespace caslock::test {

class DbFile : public CliTest {
protected:
    DbFile() {
        admin_.init();
        user_.allow(table());
        save(user_.url());
    }

    /// Writes that login into the file, with the proxy's port.
    void save(const std::string& login) {
        auto parts = Url::parse(login);
        parts.port = Url::parse(proxy_.url()).port;
        write_file(dir() / "url", parts.str() + '\n');
    }

    [[nodiscard]] bool renews_after_reconnect() {
        const auto made = proxy_.connections_made();
        proxy_.kill_connections();
        if (!eventually([&] { return proxy_.connections_made() > made; })) return false;
        const auto end = status("a").holds.at(0).expires_at;
        return eventually([&] { return status("a").holds.at(0).expires_at > end; });
    }

    User user_{backend(), url()};
    Proxy proxy_{url()};
};
CASLOCK_TEST_ON(DbFile, backends({"postgresql", "mariadb"}));

TEST_P(DbFile, IsReadAgainAtEachConnect) {
    Process holder = hold({"--db-file", "url", "--lease", "6", "a"});
    user_.change_password("Second_456");
    save(user_.url());
    EXPECT_TRUE(renews_after_reconnect());

    User other{backend(), url()};
    other.allow(table());
    save(other.url());
    user_.change_password("Third_789");
    EXPECT_TRUE(renews_after_reconnect());

    std::filesystem::remove(dir() / "url");
    EXPECT_TRUE(renews_after_reconnect());
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0));
}

TEST_P(DbFile, MayNotNameAnotherDatabase) {
    const Process holder = hold({"--db-file", "url", "--lease", "3", "a"});
    auto other = Url::parse(user_.url());
    other.database = "another";
    save(other.str());
    proxy_.kill_connections();
    EXPECT_TRUE(exits(holder, 75, "names another database"));
    EXPECT_TRUE(lacks(holder.err(), other.password));
}

TEST_P(DbFile, MayBeAPipe) {
    EXPECT_TRUE(exits(shell("mkfifo pipe; cat url >pipe & caslock run --db-file pipe a true"), 0));
}

}  // namespace caslock::test
