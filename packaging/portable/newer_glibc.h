/* What the programs use of a glibc newer than 2.28. Every file of the portable build begins with
 * it. */
#pragma once
#define MADV_POPULATE_WRITE 23
#define SYS_openat2 __NR_openat2
#define SYS_pidfd_open __NR_pidfd_open

#ifdef __cplusplus
extern "C" {
#endif
int gettid(void);
const char* sigabbrev_np(int number);
#ifdef __cplusplus
}
#endif
