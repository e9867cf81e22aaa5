#include "channel_files.h"

bp_status open_channel_file(const invocation *call, const char *option, size_t frame_count,
                            const bp_shape *frame_shape, bp_npy **file, bp_error *error) {
    bp_shape shape = {1, {frame_count}};
    for (size_t axis = frame_shape->size[0] == 1; axis < frame_shape->rank; axis++)
        shape.size[shape.rank++] = frame_shape->size[axis];
    return bp_npy_open(call->outputs, bp_settings_text(call->options, option), BP_COMPLEX_FLOAT, &shape, file,
                       error);
}
