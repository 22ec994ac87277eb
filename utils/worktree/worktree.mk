# The assembler reads this, so the compiler's list of dependencies lacks it. Link-time
# optimisation could part the label from the code that uses it.
$(call objects,utils/worktree/redirect.c): utils/worktree/sitecustomize.py
$(call objects,utils/worktree/redirect.c): override CFLAGS += -fno-lto
