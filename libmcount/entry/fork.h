/* Following fork and vfork. A child's ring is made at its first event; see core/thread_lifecycle.c.
 */
#pragma once

struct thread;

void fork_setup(void);

/* Called by the vfork wrapper in arch/. The second runs in the child and then in the parent. */
struct thread *fork_before_vfork(void);
long fork_after_vfork(long result, struct thread *parent);
