/* SQLite seeks in its file, and an export may go to a pipe. So it is a copy of a temporary one. */
#include <errno.h>
#include <unistd.h>

#include "utils/export/database.h"
#include "utils/export/export.h"

static void write_database(struct export_job *job)
{
	AUTO(database_close) struct database database;

	if (!database_create(&database, &job->error) ||
	    !database_fill(&database, job->trace, job->filter, &job->error))
		return;
	job->items[0] = database.rows;
	for (ssize_t size = 1; size && !job->out->error;) {
		size = read(database.fd, output_claim(job->out, OUTPUT_BUFFER_SIZE),
			    OUTPUT_BUFFER_SIZE);
		if (size < 0) {
			error_set(&job->error, "cannot read the database back: %s",
				  strerror(errno));
			size = 0;
		}
		output_unclaim(job->out, OUTPUT_BUFFER_SIZE - (size_t)size);
	}
}

const struct export_format sqlite_format = {
	.shape = EXPORT_TABLE,
	.is_binary = true,
	.file_names = "*.sqlite|*.sqlite3|*.db",
	.write_table = write_database,
};
