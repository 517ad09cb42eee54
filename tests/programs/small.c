/* A program with little memory of its own: small [before | after] [NAMES] [PLUGIN]
 *
 * It locks all of its memory before or after its first marker, defines so many more ops, and calls
 * a library that it loads late. "user" has a child drop its privileges before it marks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <opstat/opstat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void call(const char* name) {
  const opstat_op op = opstat_define(name, "");
  opstat_begin(op);
  opstat_end(op);
}

static int locks(const char* way, const char* when) {
  return strcmp(way, when) != 0 || mlockall(MCL_CURRENT | MCL_FUTURE) == 0;
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  if (strcmp(way, "user") == 0) {
    if (fork() != 0) return wait(NULL) < 0;
    if (setuid(65534) != 0) return 1;
  }
  if (!locks(way, "before")) return 1;
  call("first");
  if (!locks(way, "after")) return 1;
  for (long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0; count > 0; --count) {
    char name[32];
    if (snprintf(name, sizeof name, "op%ld", count) > 0) call(name);
  }
  if (argc > 3) {
    void* plugin = dlopen(argv[3], RTLD_NOW);
    opstat_op (*define)(void) = NULL;
    void (*mark)(opstat_op) = NULL;
    *(void**)&define = dlsym(plugin, "plugin_define");
    *(void**)&mark = dlsym(plugin, "plugin_begin");
    mark(define());
    *(void**)&mark = dlsym(plugin, "plugin_end");
    mark(define());
  }
  call("last");
  return 0;
}
