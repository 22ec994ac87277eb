# The shells' completion scripts, where each shell looks for them.

COMPLETIONS = $(BUILD)/share/bash-completion/completions/xtrace $(BUILD)/share/zsh/site-functions/_xtrace
DATA += $(COMPLETIONS)

all: $(COMPLETIONS)

$(COMPLETIONS): $(XTRACE)
	$(call say,GEN,$@)
	$(Q)$(FIXED_ADDRESSES) $(XTRACE) completion $(if $(filter _xtrace,$(@F)),zsh,bash) >$@
