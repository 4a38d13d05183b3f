// A disk that never says that it has the data.

#include <unistd.h>

extern "C" int fsync(int /*fd*/) {
  while (true) {
    ::pause();
  }
}
