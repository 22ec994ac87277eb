/* Takes the fuzzer's input as a binary, does what xtrace-helper does, and checks the answers. */
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <unistd.h>

#include "arch/patch.h"
#include "tests/fuzz/fuzz.h"
#include "utils/base/file.h"
#include "utils/patch/callables.h"
#include "utils/patch/choose.h"
#include "utils/symbols/demangle.h"

#define PATH "subject.so"
#define PAGE 4096u

static void check_patch(const struct patch_file *file, const struct patch *patch,
			const struct image *image)
{
	size_t available;
	const uint8_t *code = image_at(image, patch->start, &available);

	REQUIRE(!patch->name || patch->name < file->header->text_size);
	REQUIRE(!patch->refusal || patch->refusal < file->header->text_size);
	REQUIRE(patch == file->patches || patch[-1].start < patch->start);
	if (!patch->trampoline)
		return;
	REQUIRE(patch->trampoline < file->header->code_size);
	REQUIRE(patch->length >= ARCH_PATCH_SIZE && patch->length <= ARCH_MAX_DISPLACED);
	REQUIRE(patch->length <= available && memcmp(code, patch->original, patch->length) == 0);
	REQUIRE(patch == file->patches || !patch[-1].trampoline ||
		patch->start - patch[-1].start >= ARCH_PATCH_SIZE);
}

/* The runtime trusts all this of an answer that has the right checksum. Frees the answer. */
static void check_answer(void *answer, size_t size, const struct image *image)
{
	struct patch_file file;

	REQUIRE(patch_file_open(&file, answer, size));
	REQUIRE(file.text + file.header->text_size <= (char *)answer + size);
	for (size_t i = 0; i < file.header->count; i++)
		check_patch(&file, &file.patches[i], image);
	for (size_t i = 0; i < file.header->fixup_count; i++)
		REQUIRE(file.fixups[i] + sizeof(int32_t) <= file.header->code_size);
	for (size_t i = 1; i < file.header->pointer_count; i++)
		REQUIRE(file.pointers[i - 1].function <= file.pointers[i].function);
	free(answer);
}

/* A reader does this with whatever file a trace names. */
static void name_all(struct binary *binary)
{
	size_t count;
	const struct binary_function *functions = binary_functions(binary, &count);

	binary_has_build_id(binary, "", 0);
	for (size_t i = 0; i < count; i++) {
		binary_find_source(binary, &functions[i]);
		free(demangle_signature(functions[i].symbol));
	}
}

static void choose_all(const struct image *image, const plan_t *plan, bool is_interpreter)
{
	static const char patterns[] = "P*\0Uskipped\0";
	struct control *control = memory_zeroed(1, sizeof(*control) + sizeof(patterns));
	struct patch_subject subject = { PATH, true, is_interpreter, NULL };
	struct binary *binary = binary_open(file_open(PATH, O_RDONLY), PATH);
	size_t size;

	memcpy(control->strings, patterns, sizeof(patterns));
	if (binary) {
		void *answer = choose_patches(control, &subject, image, binary, plan, &size);

		check_answer(answer, size, image);
		name_all(binary);
	}
	binary_close(binary);
	free(control);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image image;
	plan_t plan = { 0 };

	unlink(PATH);
	REQUIRE(file_create(PATH, data, size));

	int fd = file_open(PATH, O_RDONLY);

	if (image_open(&image, fd)) {
		bool is_interpreter = data[EI_PAD] & 1;
		size_t answer_size;

		/* The file is mapped, so the sanitizer does not know where it ends. */
		ASAN_POISON_MEMORY_REGION(image.bytes + size, -size % PAGE);
		plan_make(&plan, &image);

		void *answer = callables_make(&image, &plan, is_interpreter, 0, &answer_size);

		check_answer(answer, answer_size, &image);
		choose_all(&image, &plan, is_interpreter);
		ASAN_UNPOISON_MEMORY_REGION(image.bytes + size, -size % PAGE);
	}
	free(plan.items);
	image_close(&image);
	close(fd);
	return 0;
}
