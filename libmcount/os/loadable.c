#include "libmcount/os/loadable.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "libmcount/os/sys.h"

/* The kernel's limits on a "#!" line, and on scripts that run scripts. */
#define HEAD_SIZE 256
#define MAX_SCRIPTS 4

#define DEFAULT_PATH "/bin:/usr/bin"

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static bool read_at(long fd, void *into, size_t size, uint64_t offset)
{
	return sys(pread64, fd, into, size, offset) == (long)size;
}

/* Tells ld.so, which may be run as a program, from a static binary: neither has a PT_INTERP. */
static bool has_soname(long fd, const ElfW(Phdr) * dynamic)
{
	ElfW(Dyn) entry = { 0 };

	for (uint64_t at = 0;
	     at < dynamic->p_filesz && read_at(fd, &entry, sizeof(entry), dynamic->p_offset + at);
	     at += sizeof(entry))
		if (entry.d_tag == DT_SONAME)
			return true;
	return false;
}

static enum obstacle check_linking(long fd, const ElfW(Ehdr) * header)
{
	ElfW(Phdr) segment = { 0 }, dynamic = { 0 };

	if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    header->e_machine != __ehdr_start.e_machine)
		return OBSTACLE_FOREIGN;
	for (size_t i = 0; i < header->e_phnum; i++) {
		if (!read_at(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)))
			return OBSTACLE_NONE;
		if (segment.p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment.p_type == PT_INTERP) {
			char loader[HEAD_SIZE] = "";

			sys(pread64, fd, loader, sizeof(loader) - 1, segment.p_offset);
			return strstr(loader, "ld-musl") ? OBSTACLE_FOREIGN : OBSTACLE_NONE;
		}
	}
	return has_soname(fd, &dynamic) ? OBSTACLE_NONE : OBSTACLE_STATIC;
}

/* Whether the kernel will set AT_SECURE, which makes the loader ignore a preload given by path. */
static bool gains_privileges(long fd, const struct stat *status)
{
	struct statfs system = { 0 };

	sys(fstatfs, fd, &system);

	bool may_gain = !(system.f_flags & ST_NOSUID) && sys(prctl, PR_GET_NO_NEW_PRIVS) != 1;
	bool sets_user = may_gain && (status->st_mode & S_ISUID);
	bool sets_group = may_gain && (status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP);

	return (sets_user ? status->st_uid : sys(geteuid)) != sys(getuid) ||
	       (sets_group ? status->st_gid : sys(getegid)) != sys(getgid) ||
	       (!(system.f_flags & ST_NOSUID) && sys(getuid) != 0 &&
		sys(fgetxattr, fd, "security.capability", NULL, 0) > 0);
}

static bool is_program(int folder, const char *path, struct stat *status)
{
	return sys(newfstatat, folder, path, status, AT_EMPTY_PATH) == 0 &&
	       S_ISREG(status->st_mode) && (!*path || sys(faccessat, folder, path, X_OK) == 0);
}

/* An empty path means that `folder` is the program. That may not be readable, so reopen it. */
static long open_program(int folder, const char *path)
{
	char link[] = "/proc/self/fd/0123456789";

	if (*path)
		return sys(openat, folder, path, O_RDONLY | O_CLOEXEC);
	*sys_put_number(link + strlen("/proc/self/fd/"), (uint32_t)folder) = '\0';
	return sys(openat, AT_FDCWD, link, O_RDONLY | O_CLOEXEC);
}

enum obstacle loadable_check(int folder, const char *path)
{
	union {
		char text[HEAD_SIZE + 1];
		ElfW(Ehdr) elf;
	} head;
	struct stat status = { 0 };

	for (int scripts = 0; scripts <= MAX_SCRIPTS && is_program(folder, path, &status);
	     scripts++) {
		long fd = open_program(folder, path);
		enum obstacle obstacle = OBSTACLE_NONE;

		if (fd < 0)
			return status.st_mode & (S_ISUID | S_ISGID) ? OBSTACLE_PRIVILEGED
								    : OBSTACLE_NONE;
		memset(&head, 0, sizeof(head));
		sys(pread64, fd, &head, HEAD_SIZE, 0);
		if (strncmp(head.text, ELFMAG, SELFMAG) == 0)
			obstacle = check_linking(fd, &head.elf);

		bool is_script = strncmp(head.text, "#!", 2) == 0;

		if (!obstacle && !is_script && gains_privileges(fd, &status))
			obstacle = OBSTACLE_PRIVILEGED;
		sys(close, fd);
		if (!is_script)
			return obstacle;

		char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");

		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		folder = AT_FDCWD;
		path = interpreter;
	}
	return OBSTACLE_NONE;
}

enum obstacle loadable_search(const char *name, const char *folders)
{
	if (strchr(name, '/'))
		return loadable_check(AT_FDCWD, name);
	for (const char *at = folders ? folders : DEFAULT_PATH; strlen(name) <= NAME_MAX; at++) {
		size_t length = strcspn(at, ":"), used = length < PATH_MAX ? length : PATH_MAX;
		char path[used + strlen(name) + 2];
		struct stat status = { 0 };

		stpcpy(stpcpy(mempcpy(path, at, used), used ? "/" : ""), name);
		if (is_program(AT_FDCWD, path, &status))
			return loadable_check(AT_FDCWD, path);
		at += length;
		if (!*at)
			break;
	}
	return OBSTACLE_NONE;
}

const char *loadable_reason(enum obstacle obstacle)
{
	static const char *const reasons[] = {
		[OBSTACLE_STATIC] = "is statically linked",
		[OBSTACLE_PRIVILEGED] = "is setuid or otherwise privileged",
		[OBSTACLE_FOREIGN] = "is built for another CPU or C library",
	};

	return reasons[obstacle];
}
