/* Threads that never stop, for a Python program that forks. They do not need its GIL. */
#include <dlfcn.h>
#include <pthread.h>

static void* call(void* function) {
  void (*again)(void) = NULL;
  *(void**)&again = function;
  while (again) again();
  return NULL;
}

static void* load(void* path) {
  void* library = NULL;
  while ((library = dlopen(path, RTLD_NOW))) dlclose(library);
  return NULL;
}

int keep_calling(void* function) {
  pthread_t thread;
  return pthread_create(&thread, NULL, call, function);
}

int keep_loading(char* path) {
  pthread_t thread;
  return pthread_create(&thread, NULL, load, path);
}
