#include "base/file.h"

#include "base/pending_file.h"
#include "support/errors.h"
#include "support/files.h"

namespace myna {
namespace {

using testing::TemporaryFolder;

void append_text(PendingFile& file, std::string_view text) {
  file.append(std::as_bytes(std::span(text)));
}

TEST(Files, ErrorsNameTheFileAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_ERROR(read_file(folder.path() / "absent.txt"), "absent.txt");
  EXPECT_ERROR(MappedFile(folder.path() / "absent.bin"), "No such file");
  EXPECT_ERROR(read_file(folder.write("long.txt", "12345"), 4), "long.txt");
  EXPECT_ERROR(MappedFile{folder.path()}, folder.path().string());
}

TEST(Files, AMappingCanBeEmptyAndSurvivesRelease) {
  const TemporaryFolder folder;
  EXPECT_TRUE(MappedFile(folder.write("empty", "")).bytes().empty());
  const MappedFile file(folder.write("données", std::string(20000, 'x')));
  file.release(file.bytes());
  EXPECT_EQ(file.bytes()[12345], std::byte{'x'});
}

TEST(PendingFiles, AnUnfinishedWriteLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const auto target = folder.write("model", "old");
  {
    PendingFile file(target);
    append_text(file, "new");
    EXPECT_EQ(read_file(target), "old");
  }
  EXPECT_EQ(read_file(target), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file_atomically(target, "newer");
  EXPECT_EQ(read_file(target), "newer");
}

TEST(PendingFiles, AResumableWriteGoesOnWhereItStopped) {
  const TemporaryFolder folder;
  const auto target = folder.path() / "download";
  {
    PendingFile first(target, PendingFile::Mode::Resumable);
    append_text(first, "abc");
  }
  PendingFile second(target, PendingFile::Mode::Resumable);
  EXPECT_EQ(second.size(), 3U);
  append_text(second, "def");
  second.commit();
  EXPECT_EQ(read_file(target), "abcdef");
}

}  // namespace
}  // namespace myna
