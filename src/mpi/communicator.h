// The ranks of a sweep and their messages. All MPI calls are here, and only the main thread may make them.
#pragma once

#include "base/serialise.h"

typedef struct {
    int rank, rank_count;
} Communicator;

// Without a launcher there is one rank, and MPI is not initialised.
Communicator communicator_open();
void communicator_close(Communicator communicator);
// Terminates all ranks with `exit_status` when an orderly shutdown has failed. A single rank just returns.
void communicator_abort(Communicator communicator, int exit_status);

// Every rank sends `size` bytes from `local`. Rank 0 receives them in `gathered`, in rank order.
void communicator_gather(Communicator communicator, const void *local, void *gathered, size_t size);

typedef enum { MESSAGE_JOB, MESSAGE_RESULT, MESSAGE_HEARTBEAT, MESSAGE_REPORT, MESSAGE_SHUTDOWN } MessageKind;

typedef struct {
    MessageKind kind;
    Bytes body;
} Message;

// This call may wait for the receiver.
void communicator_send(int destination_rank, Message message);
// Copies `message` and returns without waiting for the receiver. communicator_receive advances the transfer.
void communicator_post(int destination_rank, Message message);
// Returns the sender's rank and allocates `message` from `arena`, or returns -1 if no message is complete. It
// does not wait for a sender that has stopped. The messages of one sender arrive in order.
int communicator_receive(Arena *arena, Message *message);

// A blocking MPI call busy-waits, so ranks poll.
// Returns the polling interval to use after `idle_seconds` without a message.
double communicator_get_poll_seconds(double idle_seconds);

// Returns the name and version of the loaded MPI library.
const char *communicator_format_version(Arena *arena);
