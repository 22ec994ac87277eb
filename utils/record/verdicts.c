#include "utils/record/verdicts.h"

#include <sys/param.h>

/* Some work is never taken, so a ticket gives way to a later one. Its work is then kept. */
#define TICKET_BITS 16

struct ticket {
	uint64_t key;
	struct subject *subject; /* the giver, or else the work, which `is_taken` */
	bool is_taken;
};

struct subject *subject_new(struct subject *parent, uint32_t function, uint64_t start)
{
	struct subject *subject = memory_resize(NULL, 1, sizeof(*subject));

	*subject = (struct subject){ .start = start,
				     .end = SUBJECT_OPEN,
				     .function = function,
				     .references = 1,
				     .parent = subject_hold(parent) };
	return subject;
}

struct subject *subject_hold(struct subject *subject)
{
	if (subject)
		subject->references++;
	return subject;
}

void subject_release(struct subject *subject)
{
	while (subject && !--subject->references) {
		struct subject *parent = subject->parent;

		free(subject);
		subject = parent;
	}
}

void subject_spare(struct subject *subject)
{
	for (; subject && !subject->verdict && !subject->must_stay; subject = subject->parent)
		subject->must_stay = true;
}

/* Letting go of the parent keeps a chain of calls that each start the next from growing. */
static void conclude(struct subject *subject, enum verdict verdict, struct subject *slow_call)
{
	subject_hold(slow_call);
	subject_release(subject->parent);
	subject->parent = slow_call;
	subject->verdict = (uint8_t)verdict;
}

static void take_for_slow(struct subject *subject)
{
	subject_spare(subject);
	subject->is_slow = true;
	conclude(subject, VERDICT_KEEP, NULL);
}

void subject_end(struct subject *subject, uint64_t ticks)
{
	subject->end = MAX(ticks, subject->start);
	if (subject->is_call && !subject->verdict && subject->end - subject->start > subject->limit)
		take_for_slow(subject);
}

static void judge_by_parent(const struct triggers *triggers, struct subject *subject)
{
	struct subject *parent = subject->parent;
	struct subject *slow_call = !parent ? NULL : parent->is_slow ? parent : parent->parent;
	uint64_t until = parent ? parent->dropped_until : 0;

	if (slow_call && subject->start <= slow_call->end) {
		conclude(subject, VERDICT_KEEP, slow_call);
	} else if (!subject->must_stay && (subject->is_call || subject->end <= until)) {
		subject->dropped_until = MAX(until, subject->end);
		conclude(subject, VERDICT_DROP, NULL);
	} else if (subject->must_stay || subject->end != SUBJECT_OPEN ||
		   triggers->horizon > until) {
		conclude(subject, VERDICT_KEEP, NULL);
	}
}

/* Whether it lacks something of its own, without which its parent's verdict is of no use. */
static bool is_unready(const struct triggers *triggers, struct subject *subject)
{
	if (subject->seeks_giver)
		return triggers->horizon <= subject->start;
	if (!subject->is_call || subject->end != SUBJECT_OPEN)
		return false;
	if (!subject->may_have_ended && triggers->horizon > subject->start + subject->limit)
		take_for_slow(subject);
	return !subject->verdict;
}

/* Goes outwards to the first subject that can be judged, and then starts again. */
enum verdict verdicts_find(struct triggers *triggers, struct subject *subject)
{
	for (struct subject *at = subject; !subject->verdict;) {
		if (is_unready(triggers, at))
			return VERDICT_PENDING;
		if (!at->verdict && at->parent && !at->parent->verdict) {
			at = at->parent;
			continue;
		}
		if (!at->verdict)
			judge_by_parent(triggers, at);
		if (!at->verdict)
			return VERDICT_PENDING;
		at = subject;
	}
	return subject->verdict;
}

void verdicts_force(struct triggers *triggers, struct subject *subject)
{
	while (!is_unready(triggers, subject) && subject->parent && !subject->parent->verdict)
		subject = subject->parent;
	if (subject->verdict)
		return;
	take_for_slow(subject);
	triggers->forced++;
}

static uint64_t key_of(uint32_t process, uint32_t ticket)
{
	return (uint64_t)process << 32 | ticket;
}

static struct ticket *place_of(struct triggers *triggers, uint64_t key)
{
	if (!triggers->tickets)
		triggers->tickets = memory_zeroed(1u << TICKET_BITS, sizeof(struct ticket));
	return &triggers->tickets[key * 0x9e3779b97f4a7c15u >> (64 - TICKET_BITS)];
}

static void replace(struct ticket *place, struct ticket ticket)
{
	subject_hold(ticket.subject);
	subject_release(place->subject);
	*place = ticket;
}

static bool lies_in(const struct subject *subject, const struct subject *outer)
{
	while (subject && subject != outer)
		subject = subject->parent;
	return subject;
}

void verdicts_give(struct triggers *triggers, uint32_t process, uint32_t ticket,
		   struct subject *giver)
{
	uint64_t key = key_of(process, ticket);
	struct ticket *place = place_of(triggers, key);
	struct subject *work = place->key == key && place->is_taken ? place->subject : NULL;

	if (work && !work->verdict && !lies_in(giver, work)) {
		work->seeks_giver = false;
		work->parent = subject_hold(giver);
		if (work->must_stay)
			subject_spare(giver);
	}
	if (place->key == key || giver)
		replace(place, work ? (struct ticket){ 0 } : (struct ticket){ key, giver, false });
}

struct subject *verdicts_take(struct triggers *triggers, uint32_t process, uint32_t ticket)
{
	uint64_t key = key_of(process, ticket);
	struct ticket *place = place_of(triggers, key);

	if (place->key != key || place->is_taken)
		return NULL;

	struct subject *giver = place->subject;

	*place = (struct ticket){ 0 };
	return giver;
}

void verdicts_seek_giver(struct triggers *triggers, uint32_t process, uint32_t ticket,
			 struct subject *work)
{
	uint64_t key = key_of(process, ticket);

	work->seeks_giver = true;
	replace(place_of(triggers, key), (struct ticket){ key, work, true });
}

void verdicts_forget_tickets(struct triggers *triggers)
{
	for (size_t i = 0; triggers->tickets && i < 1u << TICKET_BITS; i++)
		subject_release(triggers->tickets[i].subject);
	free(triggers->tickets);
}
