/* Tells the features of each C module once the module has run and made all its objects. */
#pragma once

/* Starts watching imports, and handles the modules already imported. For objects_call(). */
void imports_watch(void);
