/* Access to the members of a zip or tar archive. */
#ifndef BP_IO_FORMATS_ARCHIVE_H
#define BP_IO_FORMATS_ARCHIVE_H

#include "io/file.h"

constexpr size_t BP_MEMBER_HEAD_SIZE = 10240;

typedef struct bp_archive_member {
    const char *name;
    size_t index;
    uint64_t size;
    bool is_uncompressed; /* stored verbatim in the archive, starting at `offset` */
    uint64_t offset;
} bp_archive_member;

/* `head` holds the member's first bytes. member->name is valid only during the call. */
typedef bp_status (*bp_member_visitor)(void *context, const bp_archive_member *member, bp_bytes head,
                                       bp_error *error);

bp_status bp_archive_list(const bp_file *archive, bp_member_visitor visit, void *context, bp_error *error);

/* A compressed member is extracted to a temporary file, which `arena` closes. */
bp_status bp_archive_open_member(const bp_file *archive, const bp_archive_member *member, bp_arena *arena,
                                 bp_file **file, bp_error *error);

#endif
