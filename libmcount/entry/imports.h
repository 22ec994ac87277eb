/* Hearing of each module of C once it has made all its objects. For use inside objects_call(). */
#pragma once

/* Begins to listen, and takes in the modules that there are. */
void imports_watch(void);
