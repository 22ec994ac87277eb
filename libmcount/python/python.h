/* Finding a CPython in this process, and getting control of it before it runs the program. */
#pragma once

/* Looks through the loaded objects. Call it from a constructor, or while a library is loading. */
void python_look(void);

/* Call after dlclose: the interpreter may be gone, and may come back. */
void python_forget_unloaded(void);
