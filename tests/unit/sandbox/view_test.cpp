#include <gmock/gmock.h>

#include "sandbox/guard/snapshot.h"
#include "sandbox/view/layout.h"
#include "sandbox/view/project.h"
#include "support/paths.h"
#include "tests/common/temp_dir.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;
using Kind = ViewEntry::Kind;
using testing::ElementsAre;

TEST(Project, IsNoHomeDotFolderOrFolderOfTheSystem) {
  for (const char* folder : {"/home/ann/app", "/home/ann/app/.hidden", "/home/bob/app", "/tmp/app",
                             "/opt/app", "/usr/src/app", "/var/www/site", "/app"}) {
    EXPECT_TRUE(can_be_project(folder, "/home/ann")) << folder;
  }
  for (const char* folder : {"/", "/home", "/home/ann", "/home/ann/.ssh", "/home/ann/.config/app",
                             "/home/bob", "/home/bob/.ssh", "/root", "/tmp", "/etc/nginx",
                             "/usr/local/bin", "/usr/src", "/var/lib/app", "/run/user/1"}) {
    EXPECT_FALSE(can_be_project(folder, "/home/ann")) << folder;
  }
  EXPECT_TRUE(can_be_project("/var/lib/jenkins/job", "/var/lib/jenkins"));
  EXPECT_FALSE(can_be_project("/data", "/data/ann"));
}

class View : public testing::Test {
 protected:
  View() {
    fs::create_directories(at("disk/tools/bin"));
    fs::create_directories(at("home"));
    fs::create_symlink("../disk/tools", at("home/tools"));
  }
  std::string at(const std::string& name) const { return fs::canonical(folder_.path()) / name; }

  test::TempDir folder_;
  Layout layout_;
};

TEST_F(View, APathThroughALinkIsMountedOnceAndLinkedTo) {
  layout_.add_real(Kind::read, at("home/tools/bin"));
  layout_.add_real(Kind::read, at("home/tools"));
  EXPECT_THAT(layout_.entries(),
              ElementsAre(ViewEntry{Kind::read, at("disk/tools"), at("disk/tools")},
                          ViewEntry{Kind::link, at("home/tools"), at("disk/tools")}));
  EXPECT_TRUE(layout_.shows(at("disk/tools/bin/x")));
  EXPECT_FALSE(layout_.shows(at("disk/tools2")));
}

TEST_F(View, NothingIsMadeInAFolderOfTheHostsUnlessItIsRebuilt) {
  layout_.add_real(Kind::read, at("disk"));
  layout_.add(Kind::file, at("disk/tools/new"));
  const ViewEntry disk{Kind::read, at("disk"), at("disk")};
  EXPECT_THAT(layout_.entries(), ElementsAre(disk));
  layout_.make_room_for(at("disk/tools/new"));
  EXPECT_THAT(layout_.entries(),
              ElementsAre(disk, ViewEntry{Kind::frame, at("disk/tools")},
                          ViewEntry{Kind::read, at("disk/tools/bin"), at("disk/tools/bin")},
                          ViewEntry{Kind::file, at("disk/tools/new")}));
}

TEST_F(View, APlaceSwaysWhatPassesThroughIt) {
  const UntrustedPlaces places({at("home")});
  EXPECT_TRUE(places.can_sway(at("home/tools/bin")));
  EXPECT_TRUE(places.leads_astray(Way(at("home/tools/bin"))));
  EXPECT_FALSE(places.can_sway(at("home/../disk")));
  EXPECT_FALSE(places.can_sway(at("homes")));
  EXPECT_TRUE(places.is_named_in("--require " + at("home/x")));
  EXPECT_FALSE(places.is_named_in(at("home2")));
  fs::create_symlink("loop", at("loop"));
  EXPECT_EQ(Way(at("loop")).real, at("loop"));
}

TEST(Snapshot, KeepsAnyBytesAndNoticesACut) {
  Snapshot snapshot{"/a \"b\"\n", 7, {"/a"}, {"/a/tree"}, {"/a/hooks"}};
  const FileState state{FileState::Kind::file, 0755, std::string("\0\xFF\"\\\nend\n", 9)};
  snapshot.items["/a/\n x"] = {Snapshot::Role::git, state};
  const std::string text = snapshot.to_text();
  const auto read = Snapshot::from_text(text);
  ASSERT_TRUE(read);
  EXPECT_EQ(read->to_text(), text);
  EXPECT_EQ(read->items.at("/a/\n x").state, state);
  EXPECT_FALSE(Snapshot::from_text(text.substr(0, text.size() - 6)));
}

}  // namespace
}  // namespace exec_server::client
