#include "fuzz.h"
#include "io/settings/csv.h"
#include <beampath/io.h>
#include <beampath/paths.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bp_arena arena = {};
    bp_bytes text = copy_as_text(&arena, data, size);
    const char *const columns[] = {
        "x,y,z",   "az[,el]", "freq_hz", "code,gain_db,phase_deg", "gain_db,phase_deg[,delay_ns,freq_hz]",
        "offset_s"};
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        (void)bp_csv_parse_table(text, columns[i], &arena, &(bp_option_table){}, &(bp_error){});
    bp_rows_file list;
    if (bp_rows_parse(text.data, text.size, bp_path_columns(), &list, &(bp_error){}) == BP_OK)
        (void)bp_paths_put_in_order(&list, &(bp_error){});
    free(list.rows);
    bp_arena_free(&arena);
    return 0;
}
