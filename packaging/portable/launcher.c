/* The `opstat` that pip puts on PATH. It becomes the wheel's own, which is inside the package.
 *
 * A Python script would ignore SIGPIPE before it could tell whether its caller had, would add to
 * each command's time, and would stop working when its virtual environment is moved. */
#define _GNU_SOURCE
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Where pip has the packages, from where it has the commands: for a prefix, --home and --target.
 * Several Pythons may share a prefix, and any copy of this version will do. */
static const char kPattern[] =
    "/../{{lib,lib64}/{python,pypy}3*/{site,dist}-packages,{lib,lib64}/python,.}"
    "/opstat-" OPSTAT_RELEASE ".dist-info/../opstat/_installation/bin/opstat";

int main(int count, char** words) {
  char self[PATH_MAX] = "", pattern[sizeof self * 2 + sizeof kPattern], *end = pattern;
  glob_t found;
  (void)count;
  if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0) {
    perror("opstat: cannot read /proc/self/exe");
    return 127;
  }
  *strrchr(self, '/') = '\0';
  for (const char* each = self; *each; ++each) {
    if (strchr("\\*?[]{},", *each)) *end++ = '\\';
    *end++ = *each;
  }
  memcpy(end, kPattern, sizeof kPattern);
  /* NOLINTNEXTLINE(concurrency-mt-unsafe) */
  if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) {
    (void)fprintf(stderr, "opstat: found no opstat package near %s. Try `python -m opstat`.\n",
                  self);
    return 127;
  }
  execv(found.gl_pathv[0], words);
  (void)fprintf(stderr, "opstat: cannot run %s: %m\n", found.gl_pathv[0]);
  return 126;
}
