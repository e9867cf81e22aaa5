#include "beam/model/pointings.h"

#include "core/text.h"
#include <stdio.h>
#include <string.h>

bool bp_is_inline_pointing_list(const char *text) {
    return text[strspn(text, "0123456789+-.eE,/ ")] == '\0' && bp_scan_number(text, &(double){});
}

static size_t count_pointings(const char *text) {
    size_t count = 1;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

static bool parse_pointings(const char *text, const bp_pointing_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        text = bp_scan_number(text, &list->items[i].azimuth_deg);
        if (text && *text == ',')
            text = bp_scan_number(text + 1, &list->items[i].elevation_deg);
        if (!text || *text++ != (i + 1 < list->count ? '/' : '\0'))
            return false;
    }
    return true;
}

bp_status bp_read_pointings(bp_pointing_list *list, const bp_manifold *manifold, const bp_settings *settings,
                            const char *name, bp_arena *arena, bp_error *error) {
    const bp_values *table = bp_settings_values(settings, name);
    const char *text = bp_settings_text(settings, name);
    list->count = table ? table->shape.size[0] : text ? count_pointings(text) : 0;
    list->items = BP_NEW(arena, bp_pointing, list->count);
    BP_TRY(bp_arena_status(arena, error));
    if (text && !parse_pointings(text, list))
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not %s", name, text,
                       bp_schema_find(bp_settings_schema(settings), name)->form);
    for (size_t i = 0; i < list->count; i++) {
        bp_pointing *item = &list->items[i];
        if (table) {
            const double *row = (const double *)table->data + i * table->shape.size[1];
            *item = (bp_pointing){row[0], table->shape.size[1] > 1 ? row[1] : 0, {}};
        }
        if (bp_manifold_check_direction(manifold, item->azimuth_deg, item->elevation_deg, item->u, error) ==
            BP_OK)
            continue;
        char subject[64];
        snprintf(subject, sizeof subject, table ? "--%s, row %zu" : "--%s", name, i);
        bp_status status = table ? BP_ERROR_DATA : BP_ERROR_USAGE;
        if (error)
            error->status = status;
        return bp_blame(error, status, subject);
    }
    return BP_OK;
}
