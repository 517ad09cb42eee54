/* host FIRST.so SECOND.so: has no markers itself. It begins calls in one plugin and ends them in
 * the other, on a thread that outlives both, and unloads them 50 times. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

static void* use_plugins(void* arguments) {
  char** paths = arguments;
  for (int i = 0; i < 50; ++i) {
    void* first = dlopen(paths[1], RTLD_NOW | RTLD_LOCAL);
    void* second = dlopen(paths[2], RTLD_NOW | RTLD_LOCAL);
    uint32_t (*define)(void) = NULL;
    void (*begin)(uint32_t) = NULL;
    void (*end)(uint32_t) = NULL;
    *(void**)&define = dlsym(first, "plugin_define");
    *(void**)&begin = dlsym(second, "plugin_begin");
    *(void**)&end = dlsym(first, "plugin_end");
    const uint32_t op = define();
    begin(op);
    end(op);
    dlclose(first);
    dlclose(second);
  }
  puts(dlopen(paths[1], RTLD_NOW | RTLD_NOLOAD) ? "still loaded" : "unloaded");
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  return argc != 3 || pthread_create(&thread, NULL, use_plugins, argv) ||
         pthread_join(thread, NULL);
}
