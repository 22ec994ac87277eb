/* Follows fork and vfork. A child makes its ring at its first event, in core/thread_lifecycle.c. */
#pragma once

struct thread;

void fork_setup(void);

/* Between these, other threads wait in fork(), so that no child has a block half begun. */
void fork_hold(void);
void fork_allow(void);

/* Makes those two work before fork_setup(). */
void fork_prepare_hold(void);

/* Called by the vfork wrapper in arch/. fork_after_vfork() runs in the child, then the parent. */
struct thread *fork_before_vfork(void);
long fork_after_vfork(long result, struct thread *parent);
