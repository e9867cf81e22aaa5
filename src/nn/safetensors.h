/* In-memory safetensors reader and writer: a length, a JSON header, and little-endian tensors. */
#ifndef BP_NN_SAFETENSORS_H
#define BP_NN_SAFETENSORS_H

#include "core/arena.h"

constexpr int BP_MAX_TENSORS = 512;
constexpr int BP_MAX_METADATA = 64;

typedef enum bp_precision { BP_FLOAT32, BP_FLOAT16 } bp_precision;

typedef struct bp_tensor {
    const char *name;
    bp_shape shape;
    bp_precision precision;
    const void *data; /* may be unaligned */
} bp_tensor;

typedef struct bp_metadata {
    size_t count;
    struct {
        const char *key, *text;
    } entries[BP_MAX_METADATA];
} bp_metadata;

typedef struct bp_tensor_file {
    bp_metadata metadata;
    size_t count;
    bp_tensor tensors[BP_MAX_TENSORS];
} bp_tensor_file;

/* The tensors' `data` points into `bytes`; everything else is allocated in `arena`. */
bp_status bp_tensor_file_parse(const void *bytes, size_t size, bp_arena *arena, const bp_tensor_file **file,
                               bp_error *error);
bp_status bp_tensor_file_encode(const bp_tensor_file *file, bp_arena *arena, const void **bytes, size_t *size,
                                bp_error *error);

/* These return nullptr if the name is not found. */
const bp_tensor *bp_tensor_find(const bp_tensor_file *file, const char *name);
const char *bp_metadata_find(const bp_metadata *metadata, const char *key);

/* Stores the pointers without copying the strings. Entries beyond BP_MAX_METADATA are dropped. */
void bp_metadata_add(bp_metadata *metadata, const char *key, const char *text);

float bp_tensor_get_value(const bp_tensor *tensor, size_t index);
/* Converts to binary16, rounding to nearest and saturating. */
uint16_t bp_half_from_float(float value);

#endif
