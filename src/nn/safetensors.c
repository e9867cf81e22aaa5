/* The JSON header is parsed here, so that the core library does not depend on a JSON library. */
#include "nn/safetensors.h"

#include "core/option.h"
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read and written in place");

static const char *const precision_names[] = {[BP_FLOAT32] = "F32", [BP_FLOAT16] = "F16"};
static const size_t precision_sizes[] = {[BP_FLOAT32] = 4, [BP_FLOAT16] = 2};

/* Parses a null-terminated copy of the header, and unescapes strings in place. `failed` is sticky. */
typedef struct json_parser {
    char *position;
    bool failed;
} json_parser;

static bool accept_token(json_parser *header, char token) {
    header->position += strspn(header->position, " \t\r\n");
    if (header->failed || *header->position != token)
        return false;
    header->position++;
    return true;
}

static void expect_token(json_parser *header, char token) { header->failed |= !accept_token(header, token); }

/* Escaped non-ASCII code points become '?'. Writers store them as UTF-8 and escape only control codes. */
static char read_escape(json_parser *header) {
    static const char escapes[] = "\"\\/bfnrt", replacements[] = "\"\\/\b\f\n\r\t";
    const char *escape = *header->position ? strchr(escapes, *header->position) : nullptr;
    if (escape) {
        header->position++;
        return replacements[escape - escapes];
    }
    char digits[5] = {};
    if (*header->position != 'u' || strspn(header->position + 1, "0123456789abcdefABCDEF") < 4) {
        header->failed = true;
        return '?';
    }
    long code = strtol(memcpy(digits, header->position + 1, 4), nullptr, 16);
    header->position += 5;
    return code > 0 && code < 128 ? (char)code : '?';
}

static const char *read_string(json_parser *header) {
    expect_token(header, '"');
    char *start = header->position, *end = start;
    while (!header->failed && *header->position && *header->position != '"') {
        char next = *header->position++;
        *end++ = next == '\\' ? read_escape(header) : next;
    }
    expect_token(header, '"');
    if (header->failed)
        return "";
    *end = '\0';
    return start;
}

/* Iterates over a JSON object: returns the next key, or nullptr at the end. */
static const char *read_next_key(json_parser *header, bool is_first) {
    if (is_first)
        expect_token(header, '{');
    if (accept_token(header, '}'))
        return nullptr;
    if (!is_first)
        expect_token(header, ',');
    const char *key = read_string(header);
    expect_token(header, ':');
    return header->failed ? nullptr : key;
}

#define FOR_EACH_KEY(key, header)                                                                            \
    for (const char *(key) = read_next_key(header, true); key; (key) = read_next_key(header, false))

static bp_shape read_sizes(json_parser *header) {
    bp_shape sizes = {};
    expect_token(header, '[');
    while (!header->failed && !accept_token(header, ']')) {
        if (sizes.rank)
            expect_token(header, ',');
        header->position += strspn(header->position, " \t\r\n");
        header->failed |= sizes.rank == BP_MAX_RANK || !isdigit((unsigned char)*header->position);
        if (!header->failed)
            sizes.size[sizes.rank++] = strtoull(header->position, &header->position, 10);
    }
    return sizes;
}

static bp_status read_tensor(json_parser *header, const char *data, size_t data_size, bp_tensor *tensor,
                             bp_error *error) {
    const char *type = "";
    bp_shape offsets = {};
    FOR_EACH_KEY(key, header) {
        if (strcmp(key, "dtype") == 0)
            type = read_string(header);
        else
            *(strcmp(key, "shape") == 0 ? &tensor->shape : &offsets) = read_sizes(header);
    }
    if (header->failed)
        return BP_OK;
    tensor->precision = strcmp(type, precision_names[BP_FLOAT16]) == 0 ? BP_FLOAT16 : BP_FLOAT32;
    if (strcmp(type, precision_names[tensor->precision]) != 0)
        return bp_fail(error, BP_ERROR_DATA, "tensor '%s' has the unsupported dtype %s; expected F32 or F16",
                       tensor->name, type);
    double size = (double)precision_sizes[tensor->precision];
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        size *= (double)tensor->shape.size[axis];
    if (offsets.rank != 2 || offsets.size[0] > offsets.size[1] ||
        size != (double)(offsets.size[1] - offsets.size[0]))
        return bp_fail(error, BP_ERROR_DATA, "the offsets of tensor '%s' do not match its shape",
                       tensor->name);
    if (offsets.size[1] > data_size)
        return bp_fail(error, BP_ERROR_DATA, "the file is truncated inside tensor '%s'", tensor->name);
    tensor->data = data + offsets.size[0];
    return BP_OK;
}

bp_status bp_tensor_file_parse(const void *bytes, size_t size, bp_arena *arena, const bp_tensor_file **file,
                               bp_error *error) {
    uint64_t length = UINT64_MAX;
    if (size >= sizeof length)
        memcpy(&length, bytes, sizeof length);
    if (size < sizeof length || length > size - sizeof length)
        return bp_fail(error, BP_ERROR_DATA, "this is not a safetensors file, or it is truncated");
    const char *text = (const char *)bytes + sizeof length;
    bp_tensor_file *parsed = BP_NEW(arena, bp_tensor_file, 1);
    json_parser header = {BP_NEW(arena, char, length + 1), false};
    if (!parsed || !header.position)
        return bp_out_of_memory(error);
    memcpy(header.position, text, length);
    FOR_EACH_KEY(name, &header) {
        if (strcmp(name, "__metadata__") == 0) {
            FOR_EACH_KEY(key, &header) bp_metadata_add(&parsed->metadata, key, read_string(&header));
            continue;
        }
        if (parsed->count == BP_MAX_TENSORS)
            return bp_fail(error, BP_ERROR_DATA, "the file exceeds the limit of %d tensors", BP_MAX_TENSORS);
        bp_tensor *tensor = &parsed->tensors[parsed->count++];
        tensor->name = name;
        BP_TRY(read_tensor(&header, text + length, size - sizeof length - length, tensor, error));
    }
    if (header.failed)
        return bp_fail(error, BP_ERROR_DATA, "this is not a safetensors file, or its header is corrupt");
    *file = parsed;
    return BP_OK;
}

static void write_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            fprintf(stream, "\\u%04x", *text);
        else
            fputc(*text, stream);
    fputc('"', stream);
}

static size_t get_byte_count(const bp_tensor *tensor) {
    return bp_count_shape_elements(&tensor->shape) * precision_sizes[tensor->precision];
}

static void write_header(FILE *stream, const bp_tensor_file *file) {
    fputs("{\"__metadata__\":{", stream);
    for (size_t i = 0; i < file->metadata.count; i++) {
        fputs(i ? "," : "", stream);
        write_string(stream, file->metadata.entries[i].key);
        fputc(':', stream);
        write_string(stream, file->metadata.entries[i].text);
    }
    fputc('}', stream);
    for (size_t i = 0, offset = 0; i < file->count; offset += get_byte_count(&file->tensors[i++])) {
        const bp_tensor *tensor = &file->tensors[i];
        fputc(',', stream);
        write_string(stream, tensor->name);
        fprintf(stream, ":{\"dtype\":\"%s\",\"shape\":[", precision_names[tensor->precision]);
        for (size_t axis = 0; axis < tensor->shape.rank; axis++)
            fprintf(stream, "%s%zu", axis ? "," : "", tensor->shape.size[axis]);
        fprintf(stream, "],\"data_offsets\":[%zu,%zu]}", offset, offset + get_byte_count(tensor));
    }
    fputc('}', stream);
}

bp_status bp_tensor_file_encode(const bp_tensor_file *file, bp_arena *arena, const void **bytes, size_t *size,
                                bp_error *error) {
    char *buffer = nullptr;
    FILE *stream = open_memstream(&buffer, size);
    if (!stream)
        return bp_out_of_memory(error);
    uint64_t length = 0;
    fwrite(&length, sizeof length, 1, stream);
    write_header(stream, file);
    fprintf(stream, "%*s", (int)(-ftell(stream) & 7), ""); /* aligns the tensors to 8 bytes */
    length = (uint64_t)ftell(stream) - sizeof length;
    for (size_t i = 0; i < file->count; i++)
        fwrite(file->tensors[i].data, 1, get_byte_count(&file->tensors[i]), stream);
    bool failed = ferror(stream);
    failed |= fclose(stream) != 0;
    if (!bp_arena_adopt(arena, buffer, free) || failed)
        return bp_out_of_memory(error);
    *bytes = memcpy(buffer, &length, sizeof length);
    return BP_OK;
}

const bp_tensor *bp_tensor_find(const bp_tensor_file *file, const char *name) {
    for (size_t i = 0; i < file->count; i++)
        if (strcmp(file->tensors[i].name, name) == 0)
            return &file->tensors[i];
    return nullptr;
}

const char *bp_metadata_find(const bp_metadata *metadata, const char *key) {
    for (size_t i = 0; i < metadata->count; i++)
        if (strcmp(metadata->entries[i].key, key) == 0)
            return metadata->entries[i].text;
    return nullptr;
}

void bp_metadata_add(bp_metadata *metadata, const char *key, const char *text) {
    if (metadata->count == BP_MAX_METADATA)
        return;
    metadata->entries[metadata->count].key = key;
    metadata->entries[metadata->count++].text = text;
}

/* A binary16's bits, shifted into the fields of a binary32, give its value / 2^112, subnormals included. */
float bp_tensor_get_value(const bp_tensor *tensor, size_t index) {
    const char *source = (const char *)tensor->data + index * precision_sizes[tensor->precision];
    float value;
    if (tensor->precision == BP_FLOAT32) {
        memcpy(&value, source, sizeof value);
        return value;
    }
    uint16_t half;
    memcpy(&half, source, sizeof half);
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    memcpy(&value, &bits, sizeof value);
    return (half & 0x7c00) == 0x7c00 ? NAN : value * 0x1p112F;
}

uint16_t bp_half_from_float(float value) {
    float scaled = fminf(fabsf(value), 65504) * 0x1p-112F;
    uint32_t bits;
    memcpy(&bits, &scaled, sizeof bits);
    return (uint16_t)((signbit(value) ? 0x8000 : 0) | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}
