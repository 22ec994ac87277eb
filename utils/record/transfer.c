#include "utils/record/transfer.h"

#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "utils/record/stub.h"

/* Any stack has room for this much and the stub's frame, even one whose end is not known. */
#define SURE_ROOM 512

/* Each call has its descriptor first, and its data in the next two arguments. */
static const struct transfer {
	long number;
	enum {
		BUFFER,
		VECTOR,
		MESSAGE
	} form;
	int flags_at; /* of one that receives, the argument that may have MSG_WAITALL; else 0 */
} transfers[] = {
	{ SYS_write, BUFFER, 0 },    { SYS_sendto, BUFFER, 0 },	  { SYS_writev, VECTOR, 0 },
	{ SYS_sendmsg, MESSAGE, 0 }, { SYS_recvfrom, BUFFER, 3 }, { SYS_recvmsg, MESSAGE, 2 },
};

/* What is left to transfer. As much of it as the call needs goes on the thread's stack. */
struct rest {
	struct msghdr message;
	struct iovec parts[IOV_MAX];
};

static const struct transfer *find_transfer(long number)
{
	for (size_t i = 0; i < COUNT_OF(transfers); i++)
		if (transfers[i].number == number)
			return &transfers[i];
	return NULL;
}

bool transfer_survives_stop(const struct tracee *tracee)
{
	return !tracee->would_be_cut_short || find_transfer(tracee->syscall);
}

/* A file is short only of room, and a datagram has its own length. */
static bool wants_all(const struct transfer *transfer, pid_t tid, machine_registers *own)
{
	uint64_t flags = *machine_syscall_argument(own, transfer->flags_at);
	char path[64], protocol[32] = "";
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)*machine_syscall_argument(own, 0));
	if (!transfer->flags_at)
		return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
	       (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
}

/* Returns how many parts the program's call has, or 0 if it cannot be carried on. */
static size_t read_parts(const struct transfer *transfer, const struct peer *peer,
			 machine_registers *own, struct rest *rest)
{
	uint64_t data = *machine_syscall_argument(own, 1), size = *machine_syscall_argument(own, 2);

	if (transfer->form == BUFFER) {
		rest->parts[0] = (struct iovec){ (void *)data, size };
		return 1;
	}
	if (transfer->form == MESSAGE) {
		/* Control data has gone with the first byte. Once received, it ends the call. */
		if (!peer_read(peer, data, &rest->message, sizeof(rest->message)) ||
		    (transfer->flags_at && rest->message.msg_control))
			return 0;
		data = (uintptr_t)rest->message.msg_iov;
		size = rest->message.msg_iovlen;
	}
	return size <= IOV_MAX && peer_read(peer, data, rest->parts, size * sizeof(*rest->parts))
		       ? size
		       : 0;
}

/* Returns how many parts are left. */
static size_t skip(struct iovec *parts, size_t count, uint64_t done)
{
	size_t first = 0;

	while (first < count && done >= parts[first].iov_len)
		done -= parts[first++].iov_len;
	memmove(parts, parts + first, (count - first) * sizeof(*parts));
	parts[0] = (struct iovec){ (char *)parts[0].iov_base + done, parts[0].iov_len - done };
	return count - first;
}

static bool has_room(const struct peer *peer, uint64_t sp, size_t size)
{
	const struct peer_mapping *stack = peer_mapping_at(peer, sp);

	return size <= SURE_ROOM ||
	       (stack && sp - stack->start >= size + SURE_ROOM + sizeof(struct machine_rest_frame));
}

/* `own` has the program's call, with the count so far as its result. False if nothing was sent. */
static bool send_on(struct tracee *tracee, const struct peer *peer, uint64_t stub,
		    machine_registers *own)
{
	const struct transfer *transfer = find_transfer(machine_syscall(own));
	struct rest rest = { 0 };
	size_t count = skip(rest.parts, read_parts(transfer, peer, own, &rest),
			    *machine_syscall_result(own));

	if (!count || !wants_all(transfer, tracee->tid, own))
		return false;

	size_t size =
		transfer->form == BUFFER ? 0 : sizeof(rest.message) + count * sizeof(*rest.parts);
	uint64_t place = machine_data_place(own, size), parts = place + sizeof(rest.message);
	const uint64_t arguments[][2] = {
		[BUFFER] = { (uintptr_t)rest.parts[0].iov_base, rest.parts[0].iov_len },
		[VECTOR] = { parts, count },
		[MESSAGE] = { place, *machine_syscall_argument(own, 2) },
	};
	struct machine_rest_plan plan;
	uint64_t pc = machine_pc(own);

	rest.message = (struct msghdr){ .msg_iov = (void *)parts, .msg_iovlen = count };

	bool is_sent =
		has_room(peer, machine_sp(own), size) &&
		machine_plan_rest(&plan, tracee->tid, own,
				  stub_address(stub, machine_stub_transferred), place,
				  arguments[transfer->form]) &&
		stub_write(peer, stub) && peer_write(peer, place, &rest, size) &&
		peer_write(peer, machine_sp(&plan.registers), &plan.frame, sizeof(plan.frame)) &&
		peer_write(peer, plan.frame.resume_pc_place, &pc, sizeof(pc)) &&
		machine_set_registers(tracee->tid, &plan.registers);

	if (is_sent)
		tracee->registers = plan.registers;
	return is_sent;
}

machine_registers transfer_carry_on(struct tracee *tracee, const struct peer *peer)
{
	machine_registers own = tracee->registers;
	bool has_moved = (long)*machine_syscall_result(&own) > 0;
	uint64_t stub = find_transfer(machine_syscall(&own)) ? stub_find_place(peer) : 0;
	struct machine_rest_frame frame;
	uint64_t pc;

	if (!stub)
		return own;

	/* An earlier stop may have sent it to the stub already. */
	if (machine_pc(&own) == stub_address(stub, machine_stub_transferred) &&
	    peer_read(peer, machine_sp(&own), &frame, sizeof(frame)) &&
	    peer_read(peer, frame.resume_pc_place, &pc, sizeof(pc)))
		machine_leave_rest(&own, &frame, pc);

	/* If the thread has to run for the restart, it may move some more and be cut short again.
	 */
	if (has_moved && !tracee->is_in_group_stop &&
	    !tracee_handles(tracee->tid, tracee->signal) && send_on(tracee, peer, stub, &own) &&
	    tracee_enter_call(tracee))
		return transfer_carry_on(tracee, peer);
	if (machine_will_restart(&tracee->registers))
		*machine_syscall_result(&own) = *machine_syscall_result(&tracee->registers);
	return own;
}
