#include "mpi/communicator.h"

#include "base/clock.h"
#include "base/strings.h"
#include "mpi/launcher.h"

#include <math.h>
#include <mpi.h>
#include <stdlib.h>

// A message is sent as a header and then in chunks, because MPI counts have type int.
enum { TAG_HEADER, TAG_CHUNK };
static constexpr int MAX_CHUNK_BYTES = 1 << 30;

// A message in transit. The struct and its buffers are allocated from its own `arena`.
typedef struct Transfer {
    Arena arena;
    struct Transfer *next;
    int peer_rank;
    uint64_t header[2]; // The kind, and the size of the body.
    char *body;
    MPI_Request *requests;
    int request_count;
} Transfer;

static Transfer *outgoing_transfers, *incoming_transfers; // The oldest incoming transfer is first.

// A sender busy-waits in MPI_Send, so it normally completes its transfer within this time.
static constexpr double RECEIVE_SPIN_SECONDS = 1e-3;
static constexpr double MIN_POLL_SECONDS = 5e-5;
static constexpr double MAX_POLL_SECONDS = 1e-3;

Communicator communicator_open() {
    Communicator communicator = {.rank = 0, .rank_count = 1};
    if (!launcher_needs_mpi())
        return communicator;
    // MPI_Init takes longer than a small sweep, mainly to probe for networks that a single node does not use.
    if (launcher_is_single_node())
        setenv("OMPI_MCA_pml", "ob1", false);
    int thread_support = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &thread_support);
    MPI_Comm_rank(MPI_COMM_WORLD, &communicator.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &communicator.rank_count);
    if (communicator.rank_count == 1)
        MPI_Finalize();
    return communicator;
}

void communicator_abort(Communicator communicator, int exit_status) {
    if (communicator.rank_count > 1)
        MPI_Abort(MPI_COMM_WORLD, exit_status);
}

void communicator_gather(Communicator communicator, const void *local, void *gathered, size_t size) {
    if (communicator.rank_count > 1)
        MPI_Gather(local, (int)size, MPI_BYTE, gathered, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    else
        memcpy(gathered, local, size);
}

static int get_chunk_size(size_t remaining_bytes) {
    return remaining_bytes < MAX_CHUNK_BYTES ? (int)remaining_bytes : MAX_CHUNK_BYTES;
}

void communicator_send(int destination_rank, Message message) {
    uint64_t header[] = {message.kind, message.body.size};
    MPI_Send(header, 2, MPI_UINT64_T, destination_rank, TAG_HEADER, MPI_COMM_WORLD);
    for (size_t offset = 0; offset < message.body.size; offset += MAX_CHUNK_BYTES)
        MPI_Send(message.body.data + offset, get_chunk_size(message.body.size - offset), MPI_BYTE,
                 destination_rank, TAG_CHUNK, MPI_COMM_WORLD);
}

static Transfer *create_transfer(int peer_rank, uint64_t kind, uint64_t size) {
    Arena arena = {};
    Transfer *transfer = ARENA_NEW(&arena, Transfer, 1);
    *transfer = (Transfer){.peer_rank = peer_rank, .header = {kind, size}};
    transfer->body = ARENA_NEW(&arena, char, size);
    transfer->requests = ARENA_NEW(&arena, MPI_Request, 2 + size / MAX_CHUNK_BYTES);
    transfer->arena = arena;
    return transfer;
}

// Unlinks and frees the transfer that `*link` points to.
static void remove_transfer(Transfer **link) {
    Arena arena = (*link)->arena;
    *link = (*link)->next;
    arena_free(&arena);
}

static bool is_transfer_complete(const Transfer *transfer) {
    int is_complete = 1;
    for (int i = 0; is_complete && i < transfer->request_count; i++)
        MPI_Test(&transfer->requests[i], &is_complete, MPI_STATUS_IGNORE);
    return is_complete;
}

static void free_sent_transfers() {
    for (Transfer **link = &outgoing_transfers; *link;)
        if (is_transfer_complete(*link))
            remove_transfer(link);
        else
            link = &(*link)->next;
}

void communicator_post(int destination_rank, Message message) {
    size_t size = message.body.size;
    Transfer *transfer = create_transfer(destination_rank, message.kind, size);
    if (size)
        memcpy(transfer->body, message.body.data, size);
    MPI_Isend(transfer->header, 2, MPI_UINT64_T, destination_rank, TAG_HEADER, MPI_COMM_WORLD,
              &transfer->requests[transfer->request_count++]);
    for (size_t offset = 0; offset < size; offset += MAX_CHUNK_BYTES)
        MPI_Isend(transfer->body + offset, get_chunk_size(size - offset), MPI_BYTE, destination_rank,
                  TAG_CHUNK, MPI_COMM_WORLD, &transfer->requests[transfer->request_count++]);
    transfer->next = outgoing_transfers;
    outgoing_transfers = transfer;
}

// Returns the transfer of a message whose header has arrived, or null if there is none.
static Transfer *accept_transfer() {
    int is_pending = 0;
    MPI_Status status;
    // An unsuccessful probe advances the transfer of new messages, which only the next probe reports.
    for (int probe = 0; probe < 2 && !is_pending; probe++)
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_HEADER, MPI_COMM_WORLD, &is_pending, &status);
    if (!is_pending)
        return nullptr;
    uint64_t header[2];
    MPI_Recv(header, 2, MPI_UINT64_T, status.MPI_SOURCE, TAG_HEADER, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    Transfer *transfer = create_transfer(status.MPI_SOURCE, header[0], header[1]);
    for (size_t offset = 0; offset < header[1]; offset += MAX_CHUNK_BYTES)
        MPI_Irecv(transfer->body + offset, get_chunk_size(header[1] - offset), MPI_BYTE, transfer->peer_rank,
                  TAG_CHUNK, MPI_COMM_WORLD, &transfer->requests[transfer->request_count++]);
    double deadline_seconds = clock_get_monotonic_seconds() + RECEIVE_SPIN_SECONDS;
    while (!is_transfer_complete(transfer) && clock_get_monotonic_seconds() < deadline_seconds) {
    }
    return transfer;
}

static bool is_oldest_of_its_sender(const Transfer *transfer) {
    const Transfer *oldest = incoming_transfers;
    while (oldest != transfer && oldest->peer_rank != transfer->peer_rank)
        oldest = oldest->next;
    return oldest == transfer;
}

int communicator_receive(Arena *arena, Message *message) {
    free_sent_transfers();
    for (Transfer **link = &incoming_transfers;; link = &(*link)->next) {
        if (!*link)
            *link = accept_transfer();
        const Transfer *transfer = *link;
        if (!transfer)
            return -1;
        if (!is_transfer_complete(transfer) || !is_oldest_of_its_sender(transfer))
            continue;
        int source_rank = transfer->peer_rank;
        size_t size = transfer->header[1];
        *message =
            (Message){(MessageKind)transfer->header[0], {arena_copy(arena, transfer->body, size, 1), size}};
        remove_transfer(link);
        return source_rank;
    }
}

void communicator_close(Communicator communicator) {
    if (communicator.rank_count == 1)
        return;
    while (outgoing_transfers) // Every rank has acknowledged its last message, so these complete.
        free_sent_transfers();
    MPI_Finalize();
}

double communicator_get_poll_seconds(double idle_seconds) {
    return fmin(MIN_POLL_SECONDS + idle_seconds / 50, MAX_POLL_SECONDS);
}

const char *communicator_format_version(Arena *arena) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(version, &length); // MPI allows this call before MPI_Init.
    return string_trim(arena, version, strcspn(version, ",\n"));
}
