#include "utils/record/sealing.h"

#include "utils/format/log_file.h"

void sealing_store(const char *run_folder, uint32_t count, struct header *header)
{
	struct log_record record;
	struct log_file file;

	for (uint32_t process = 1; process <= count; process++) {
		log_file_open_process(&file, run_folder, process);
		while (log_file_next(&file, &record))
			;
		record = (struct log_record){ .type = LOG_SEAL };
		record.numbers[SEAL_PROCESS] = process;
		record.numbers[SEAL_SIZE] = file.offset;
		if (file.offset)
			header_append(header, &record);
		log_file_close(&file);
	}
}
