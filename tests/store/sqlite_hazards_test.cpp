// The versions of SQLite and the file systems that doctor warns of.
#include "store/backends/sqlite/hazards.hpp"

#include <gtest/gtest.h>
#include <linux/magic.h>

namespace caslock::test {
namespace {

TEST(SqliteHazards, TheWalResetBugEndsAtEachRelease) {
    for (const int version : {3'040'001, 3'044'005, 3'045'000, 3'049'009, 3'050'006, 3'051'002}) {
        EXPECT_TRUE(store::sqlite::has_wal_reset_bug(version)) << version;
    }
    for (const int version : {3'044'006, 3'044'007, 3'050'007, 3'051'003, 3'053'000}) {
        EXPECT_FALSE(store::sqlite::has_wal_reset_bug(version)) << version;
    }
}

TEST(SqliteHazards, FileSystemsAreToldApartByTheKernelsNumbers) {
    using Types = std::initializer_list<std::uint32_t>;
    for (const auto type :
         Types{NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, V9FS_MAGIC, CEPH_SUPER_MAGIC,
               AFS_FS_MAGIC, OCFS2_SUPER_MAGIC, FUSE_SUPER_MAGIC}) {
        EXPECT_NE(store::sqlite::network_file_system(type), "") << type;
    }
    for (const auto type : Types{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                 OVERLAYFS_SUPER_MAGIC}) {
        EXPECT_EQ(store::sqlite::network_file_system(type), "") << type;
    }
}

}  // namespace
}  // namespace caslock::test
