# The shells' completion scripts, where each shell looks for them.

# xtrace itself prints them, so a build for another CPU goes without.
ifeq ($(CROSS),)
COMPLETIONS = $(BUILD)/share/bash-completion/completions/xtrace $(BUILD)/share/zsh/site-functions/_xtrace
endif
DATA += $(COMPLETIONS)

all: $(COMPLETIONS)

$(COMPLETIONS): $(XTRACE)
	$(call say,GEN,$@)
	$(Q)$(FIXED_ADDRESSES) $(XTRACE) completion $(if $(filter _xtrace,$(@F)),zsh,bash) >$@
