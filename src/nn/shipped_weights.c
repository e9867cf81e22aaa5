/* The files of weights/, embedded in the library. */
#include "core/scalar.h"
#include "nn/weights.h"
#include <string.h>

alignas(8) static const unsigned char cascade[] = {
#embed "cascade.safetensors"
};
alignas(8) static const unsigned char cascade_paper[] = {
#embed "cascade-paper.safetensors"
};
alignas(8) static const unsigned char nn[] = {
#embed "nn.safetensors"
};
alignas(8) static const unsigned char oneshot[] = {
#embed "oneshot.safetensors"
};
alignas(8) static const unsigned char resnet[] = {
#embed "resnet.safetensors"
};

static const struct {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} files[] = {
    {"cascade", cascade, sizeof cascade},
    {"cascade-paper", cascade_paper, sizeof cascade_paper},
    {"nn", nn, sizeof nn},
    {"oneshot", oneshot, sizeof oneshot},
    {"resnet", resnet, sizeof resnet},
};

bp_values bp_find_shipped_weights(const char *name) {
    for (size_t i = 0; i < BP_COUNT(files); i++)
        if (strcmp(files[i].name, name) == 0)
            return (bp_values){{1, {files[i].size}}, files[i].bytes};
    return (bp_values){};
}
