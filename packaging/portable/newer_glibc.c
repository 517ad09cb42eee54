/* What the programs, and Debian 12's static libraries, use of a glibc newer than 2.28. */
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Zero is always right: it says that there may be other threads. */
char __libc_single_threaded; /* NOLINT(bugprone-reserved-identifier) */

int gettid(void) { return (int)syscall(SYS_gettid); }

const char* sigabbrev_np(int number) {
#define NAMED(name) [SIG##name] = #name
  static const char* const names[] = {
      NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
      NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
      NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
      NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
      NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),  NAMED(POLL), NAMED(PWR),
      NAMED(SYS)};
  return (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}
