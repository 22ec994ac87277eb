/* Connects the features to the layers below them; see core/feature.h. */
#include "libmcount/code/unwinder.h"
#include "libmcount/core/feature.h"
#include "libmcount/cpython/public_names.h"
#include "libmcount/entry/attached.h"
#include "libmcount/entry/fork.h"
#include "libmcount/entry/imports.h"
#include "libmcount/entry/loader.h"
#include "libmcount/entry/preload.h"
#include "libmcount/entry/start_stop.h"
#include "libmcount/entry/syscall.h"
#include "libmcount/features/backtrace/backtrace.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/calls.h"
#include "libmcount/features/cython/cython.h"
#include "libmcount/features/lanes/greenlets.h"
#include "libmcount/features/lanes/handoffs.h"
#include "libmcount/features/lanes/tasks.h"
#include "libmcount/features/lines/lines.h"
#include "libmcount/features/lines/monitor.h"
#include "libmcount/features/lines/tracer.h"
#include "libmcount/features/logging/records.h"
#include "libmcount/features/memory/memory.h"
#include "libmcount/features/nvtx/injection.h"
#include "libmcount/features/r/r.h"
#include "libmcount/features/r/routines.h"
#include "libmcount/features/torch/torch.h"
#include "libmcount/features/waits/bind.h"
#include "libmcount/features/waits/python.h"
#include "libmcount/native/callers.h"
#include "libmcount/native/native.h"
#include "libmcount/native/patch.h"
#include "libmcount/python/direct.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/resume.h"

static bool hides_builtin(const struct thread *thread, handle_t handle)
{
	return builtins_hides(thread, handle) || line_tracer_hides(thread, handle);
}

static bool is_relayed(uintptr_t function, bool from_outside)
{
	return bind_is_relayed(function, from_outside) || heap_is_relayed(function, from_outside);
}

static void set_actions(void)
{
	native_actions = (struct native_actions){
		.choose = builtins_choose,
		.hides = hides_builtin,
		.covers = builtins_cover,
		.adopt = builtins_adopt,
		.is_paused = resume_skips_builtin,
		.add_arguments = calls_add_arguments,
		.is_wary = calls_are_wary,
		.add_result = calls_add_result,
		.guess_python_site = callers_guess_running,
		.find_python_site = callers_find_running,
		.take_backtrace = backtrace_take,
		.is_relayed = is_relayed,
	};
	python_actions = (struct python_actions){
		.enter_sync = sync_python_enter,
		.exit_sync = sync_python_exit,
		.note_record = records_note,
		.enter_handoff = handoffs_enter,
		.enter_task = tasks_note_entry,
		.may_switch_stacks = greenlets_are_imported,
		.prepare_lines = lines_prepare,
		.enter_lines = lines_enter,
		.take_backtrace = backtrace_take,
	};
	sites_refine = cython_refine_site;
	stale_python_has_ended = resume_has_ended;
}

static void prepare_block(bool has_python UNUSED)
{
	loader_bind_all();
	unwinder_load();
}

FEATURE_TABLE static const struct feature features[] = {
	{ .process_starts = preload_start, .set_up = set_actions },
	{ .set_up = syscall_cover_libc },
	{ .set_up = fork_setup },
	{ .recording_ended = attached_notice_end, .hooks_may_go = attached_leave },
	{ .program_begins = imports_watch, .block_begins = prepare_block },
	{ .block_ended = direct_undo },
	{ .thread_wakes = switch_hook_rest },
	{ .interpreter_ended = public_names_forget },
	{ .function_named = sync_python_flag, .block_begins = sync_python_begin_block },
	{ .function_named = records_flag },
	{ .settings_changed = functions_forget_handles, .code_unloaded = functions_forget_range },
	{ .code_unloaded = native_caller_forget, .interpreter_ended = callers_forget_all },
	{ .code_unloaded = cython_forget_range },
	{
		.settings_changed = patch_forget_plans,
		.block_begins = patch_running_program,
		.block_ended = patch_undo_all,
	},
	{
		.settings_changed = builtins_change_settings,
		.code_unloaded = builtins_forget_range,
		.interpreter_starts = builtins_begin,
		.interpreter_joined = builtins_note_unseen,
		.interpreter_ended = builtins_end,
		.startup_ends = builtins_end_startup,
		.thread_wakes = builtins_catch_up,
	},
	{ .function_named = lanes_flag_scheduler, .thread_resumes = greenlets_catch_up },
	{
		.settings_changed = line_tracer_remove,
		.builtin_named = line_tracer_flag_builtin,
		.thread_resumes = line_tracer_adopt,
		.stack_switched = line_tracer_switch,
		.tool_changed = line_monitor_change_tool,
	},
	{ .function_named = handoffs_flag },
	{
		.block_begins = torch_begin_block,
		.block_ended = torch_follow,
		.process_resumes = torch_follow,
		.code_loaded = torch_meet,
		.code_unloaded = torch_forget_range,
		.builtin_named = torch_flag_builtin,
	},
	{ .process_resumes = nvtx_note_missed, .code_loaded = nvtx_meet },
	{
		.block_begins = heap_begin_block,
		.block_ended = heap_end_block,
		.code_loaded = heap_meet,
		.code_unloaded = heap_forget_range,
		.interpreter_starts = heap_begin_interpreter,
		.interpreter_ended = heap_end_interpreter,
		.program_begins = heap_begin_program,
	},
	{
		.settings_changed = r_routines_forget_handles,
		.block_begins = r_begin_block,
		.block_ended = r_end_block,
		.code_loaded = r_meet,
		.code_unloaded = r_forget_range,
	},
};
