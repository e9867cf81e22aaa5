#include "io/strings.h"
#include "core/option.h"

#include <string.h>

bp_bytes bp_strip_byte_order_mark(bp_bytes text) {
    return strncmp(text.data, "\xef\xbb\xbf", 3) == 0 ? (bp_bytes){text.data + 3, text.size - 3} : text;
}

const char *bp_skip_line(const char *text) {
    text += strcspn(text, "\r\n");
    return text + (text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0');
}

bool bp_has_extension(const char *path, const char *extensions) {
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        if (bp_find_choice_index(extensions, dot) >= 0)
            return true;
    return false;
}

const char *bp_get_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *bp_resolve_path(bp_arena *arena, const char *path, const char *name) {
    const char *slash = name[0] == '/' ? nullptr : strrchr(path, '/');
    return bp_arena_print(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}
