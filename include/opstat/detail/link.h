/* The process's connection to the daemon. Callers hold the link's lock. */
#ifndef OPSTAT_DETAIL_LINK_H
#define OPSTAT_DETAIL_LINK_H

#include "catalog.h"
#include "pool.h"

enum {
  OPSTAT_MSG_DONTWAIT_ = 0x40,
  OPSTAT_MSG_NOSIGNAL_ = 0x4000,
  OPSTAT_MSG_CMSG_CLOEXEC_ = 0x40000000
};

/* struct iovec and struct msghdr. */
struct opstat_buffer_ {
  void* data;
  size_t bytes;
};
struct opstat_message_ {
  void* name;
  size_t name_bytes;
  struct opstat_buffer_* buffers;
  size_t buffer_count;
  void* control;
  size_t control_bytes;
  size_t flags;
};

struct opstat_reply_ {
  struct opstat_welcome welcome;
  size_t control_bytes; /* a struct cmsghdr starts here */
  int level, type;
  int fds[2 + OPSTAT_MAX_COUNTERS];
  uint32_t fd_count;
};

static inline void opstat_close_reply_(struct opstat_reply_* reply) {
  while (reply->fd_count) opstat_close_(reply->fds[--reply->fd_count]);
}

static inline uint64_t opstat_socket_cookie_(int fd) {
  uint64_t cookie = 0;
  uint32_t bytes = sizeof cookie;
  opstat_syscall_(SYS_getsockopt, fd, 1, 57 /* SO_COOKIE */, (long)&cookie, (long)&bytes);
  return cookie;
}

/* The program may have closed the descriptor, and the number may now be one of its own. */
static inline int opstat_socket_is_ours_(const struct opstat_process_* process) {
  return process->socket_cookie && opstat_socket_cookie_(process->socket) == process->socket_cookie;
}

static inline int opstat_send_(const struct opstat_process_* process, void* data, size_t bytes) {
  struct opstat_buffer_ buffer = {data, bytes};
  struct opstat_message_ message = {NULL, 0, &buffer, 1, NULL, 0, 0};
  return opstat_socket_is_ours_(process) &&
         opstat_syscall_(SYS_sendmsg, process->socket, (long)&message,
                         OPSTAT_MSG_DONTWAIT_ | OPSTAT_MSG_NOSIGNAL_, 0, 0) == (long)bytes;
}

static inline void opstat_set_state_(struct opstat_link_* link, uint32_t state) {
  if (link->state == state) return;
  /* Release: a thread that sees LINKED without the lock also sees the session. */
  __atomic_store_n(&link->state, state, __ATOMIC_RELEASE);
  ++link->generation;
}

static inline void opstat_unlink_(struct opstat_process_* process) {
  if (opstat_socket_is_ours_(process)) opstat_close_(process->socket);
  process->socket_cookie = 0;
  opstat_close_pool_(process);
  process->link->unanswered = 0;
  __atomic_store_n(&process->link->lost_calls, 0, __ATOMIC_RELAXED);
  opstat_set_state_(process->link, OPSTAT_UNLINKED_);
}

static inline int opstat_say_hello_(struct opstat_process_* process, uint16_t kind, uint32_t tid,
                                    uint32_t cause) {
  struct opstat_hello hello = {OPSTAT_MAGIC, OPSTAT_VERSION, 0, 0, 0, 0, 0};
  hello.capabilities = OPSTAT_CAN_READ_REGISTERS | OPSTAT_CAN_POOL | OPSTAT_CAN_ACCOUNT;
  hello.cause = cause;
  hello.kind = kind;
  hello.tid = tid;
  hello.iterations = __atomic_load_n(&process->link->iterations, __ATOMIC_RELAXED);
  if (!opstat_send_(process, &hello, sizeof hello)) return 0;
  if (kind != OPSTAT_HELLO_RINGLESS) ++process->link->unanswered;
  return 1;
}

/* Returns 1 for a reply. Otherwise the deadline has passed, or the daemon has gone and unlinked us.
 */
static inline int opstat_receive_(struct opstat_process_* process, struct opstat_reply_* reply,
                                  uint64_t deadline) {
  struct opstat_buffer_ buffer = {&reply->welcome, sizeof reply->welcome};
  struct opstat_message_ message = {NULL, 0, &buffer, 1, &reply->control_bytes, 0, 0};
  long got = 0;
  memset(reply, 0, sizeof *reply);
  message.control_bytes = 16 + sizeof reply->fds;
  while ((got = opstat_syscall_(SYS_recvmsg, process->socket, (long)&message,
                                OPSTAT_MSG_DONTWAIT_ | OPSTAT_MSG_CMSG_CLOEXEC_, 0, 0)) ==
         -EAGAIN) {
    int poll_for_input[2] = {process->socket, 1};
    struct opstat_timespec_ left;
    if (!opstat_time_left_(deadline, &left)) return 0;
    opstat_syscall_(SYS_ppoll, (long)poll_for_input, 1, (long)&left, 0, 0);
  }
  if (reply->control_bytes > 16) reply->fd_count = (uint32_t)(reply->control_bytes - 16) / 4;
  if (got <= 0 || reply->welcome.magic != OPSTAT_MAGIC || !process->link->unanswered) {
    opstat_close_reply_(reply);
    opstat_unlink_(process);
    return 0;
  }
  --process->link->unanswered;
  return 1;
}

static inline void opstat_connect_(struct opstat_process_* process, uint32_t tid) {
  static const char name[] = "/markers.sock";
  struct {
    uint16_t family;
    char path[108];
  } address = {1 /* AF_UNIX */, {0}};
  const char* dir = *process->link->folder ? process->link->folder : opstat_getenv_("OPSTAT_DIR");
  const long type = 5 /* SOCK_SEQPACKET */ | 04000 /* SOCK_NONBLOCK */ | OPSTAT_CLOEXEC_;
  long fd = 0;
  opstat_unlink_(process); /* after fork, the socket is the parent's */
  if (!dir || !*dir) dir = "/run/opstat";
  if (strlen(dir) + sizeof name > sizeof address.path) return;
  memcpy(address.path, dir, strlen(dir));
  memcpy(address.path + strlen(dir), name, sizeof name);

  fd = opstat_syscall_(SYS_socket, address.family, type, 0, 0, 0);
  if (fd < 0) return;
  if (opstat_syscall_(SYS_connect, fd, (long)&address, sizeof address, 0, 0) < 0) {
    opstat_close_((int)fd);
    return;
  }
  process->socket = opstat_move_high_((int)fd);
  process->socket_cookie = opstat_socket_cookie_(process->socket);
  if (opstat_say_hello_(process, OPSTAT_HELLO_PROCESS, tid, 0)) {
    opstat_set_state_(process->link, OPSTAT_ASKING_);
  }
}

/* Needs no lock. */
static inline void opstat_count_lost_(struct opstat_link_* link, uint64_t calls) {
  __atomic_fetch_add(&link->lost_calls, calls, __ATOMIC_RELAXED);
  if (__atomic_load_n(&link->state, __ATOMIC_ACQUIRE) == OPSTAT_LINKED_) {
    __atomic_fetch_add(&link->session->lost_calls,
                       __atomic_exchange_n(&link->lost_calls, 0, __ATOMIC_RELAXED),
                       __ATOMIC_RELAXED);
  }
}

/* A new session is mapped over the old one, which other threads may be touching right now. The
 * caller holds the catalog's lock too. */
static inline int opstat_map_session_(struct opstat_process_* process, int fd) {
  struct opstat_link_* link = process->link;
  const size_t bytes = opstat_session_bytes_(process->small_catalog);
  char* mirror = process->small_catalog ? (char*)opstat_map_shared_(NULL, bytes, fd, 0) : NULL;
  void* session = NULL;
  if (mirror || !process->small_catalog)
    session =
        opstat_map_shared_(link->session, mirror ? (size_t)OPSTAT_HEADER_BYTES : bytes, fd, 0);
  if (!session) {
    if (mirror) munmap(mirror, bytes);
    return 0;
  }
  if (!link->session) link->session = (struct opstat_session*)session;
  if (link->mirror) munmap(link->mirror, link->mirror_bytes);
  link->mirror = mirror;
  link->mirror_bytes = bytes;
  link->published = 0;
  opstat_publish_catalog_(process);
  return 1;
}

static inline void opstat_open_session_(struct opstat_process_* process,
                                        struct opstat_reply_* reply) {
  struct opstat_link_* link = process->link;
  int mapped = 0;
  if (reply->welcome.status == OPSTAT_ACCEPTED && reply->fd_count > 0) {
    opstat_lock_(&link->catalog_lock, INT64_MAX);
    mapped = opstat_map_session_(process, reply->fds[0]);
    opstat_unlock_(&link->catalog_lock);
    if (!mapped) {
      opstat_say_hello_(process, OPSTAT_HELLO_RINGLESS,
                        (uint32_t)opstat_syscall_(SYS_gettid, 0, 0, 0, 0, 0), OPSTAT_CANNOT_MAP);
    }
  }
  opstat_set_state_(link, mapped ? OPSTAT_LINKED_ : OPSTAT_UNWANTED_);
  opstat_count_lost_(link, 0);
  opstat_close_pool_(process);
  if (!mapped || !(reply->welcome.capabilities & OPSTAT_CAN_POOL) || reply->fd_count != 2) return;
  process->pool = opstat_move_high_(reply->fds[--reply->fd_count]);
  process->pool_id = opstat_file_id_(process->pool);
  link->pool_generation = link->generation;
  link->rings_taken = 0;
  link->clock = reply->welcome.clock;
  link->ticks_per_second = reply->welcome.ticks_per_second;
}

/* Takes in the replies that are due, and so also notices when the daemon has gone. */
static inline void opstat_catch_up_(struct opstat_process_* process, uint64_t deadline) {
  struct opstat_link_* link = process->link;
  struct opstat_reply_ reply;
  if (!opstat_socket_is_ours_(process)) opstat_unlink_(process);
  while (link->state != OPSTAT_UNLINKED_ &&
         opstat_receive_(process, &reply, link->unanswered ? deadline : 0)) {
    if (link->state == OPSTAT_ASKING_) opstat_open_session_(process, &reply);
    opstat_close_reply_(&reply);
  }
}

/* Waits only for a daemon that has just been connected to: a frozen one costs one wait in all. */
static inline void opstat_check_link_(struct opstat_process_* process, uint32_t tid,
                                      uint64_t deadline) {
  if (process->link->state != OPSTAT_UNLINKED_) opstat_catch_up_(process, 0);
  if (process->link->state != OPSTAT_UNLINKED_) return;
  opstat_connect_(process, tid);
  opstat_catch_up_(process, deadline);
}

#endif
