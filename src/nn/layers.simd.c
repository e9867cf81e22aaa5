/* Forward and backward kernels for each layer type. Padding channels may hold any finite value, and their
 * gradients are always zero. */
#include "nn/pass.h"

#include "core/numeric.h"
#include "simd/vector.h"

/* The buffers of one layer in a pass. A row is one position of one sample. */
typedef struct layer_view {
    bp_pass *pass;
    const bp_layer *layer, *source;
    size_t row_count, pitch;
    const float *parameters, *in, *other;
    float *out;
    const float *out_gradient;
    float *moments; /* nullptr unless this is a batch norm that uses batch statistics */
} layer_view;

static layer_view make_layer_view(bp_pass *pass, int index) {
    const bp_layer *layer = &pass->graph->layers[index];
    bool uses_batch_statistics =
        pass->is_training && !pass->uses_running_statistics && index >= pass->first_trainable_layer;
    return (layer_view){.pass = pass,
                        .layer = layer,
                        .source = &pass->graph->layers[layer->input[0]],
                        .row_count = pass->sample_count * layer->length,
                        .pitch = layer->pitch,
                        .parameters = pass->parameters + layer->offset,
                        .in = pass->values[layer->input[0]],
                        .other = pass->values[layer->input[layer->input[1] != BP_NO_LAYER]],
                        .out = pass->values[index],
                        .out_gradient = pass->gradients[index],
                        .moments = uses_batch_statistics ? pass->moments[index] : nullptr};
}

/* The destination of a gradient. The first write overwrites it, which avoids zeroing it. */
typedef struct gradient_sink {
    float *data;
    bool accumulates;
} gradient_sink;

static gradient_sink acquire_input_sink(const layer_view *v, int side) {
    int input = v->layer->input[side];
    gradient_sink sink = {v->pass->gradients[input], v->pass->has_gradient[input]};
    v->pass->has_gradient[input] = true;
    return sink;
}

static gradient_sink get_parameter_sink(const layer_view *v) {
    return (gradient_sink){v->pass->parameter_gradient + v->layer->offset, v->pass->backward_count > 0};
}

BP_INLINE void write_gradient(gradient_sink sink, size_t offset, bp_vec value) {
    bp_store(sink.data + offset, sink.accumulates ? bp_load(sink.data + offset) + value : value);
}

BP_INLINE bp_vec sigmoid(bp_vec x) { return 1 / (1 + bp_vec_exp(-x)); }
BP_INLINE bp_vec zero_unless(bp_mask condition, bp_vec x) { return (bp_vec)(condition & (bp_mask)x); }

BP_INLINE bp_vec compute_inverse_std(bp_vec variance) { return 1 / bp_vec_sqrt(variance + BP_NORM_EPSILON); }

static float compute_softmax(const float *in, size_t count, float *out) {
    bp_vec maxima = bp_splat(-INFINITY), sums = bp_splat(0);
    for (size_t c = 0; c < count; c += BP_LANES)
        maxima =
            bp_vec_max(bp_select(bp_lane_indices() < (float)(count - c), bp_load(in + c), maxima), maxima);
    float maximum = bp_lane_max(maxima);
    for (size_t c = 0; c < count; c += BP_LANES) {
        bp_vec term =
            zero_unless(bp_lane_indices() < (float)(count - c), bp_vec_exp(bp_load(in + c) - maximum));
        bp_store(out + c, term);
        sums += term;
    }
    float sum = bp_lane_sum(sums);
    for (size_t c = 0; c < count; c += BP_LANES)
        bp_store(out + c, bp_load(out + c) * (1 / sum));
    return maximum + logf(sum);
}

/* Whether each window is already one contiguous row of the input, so that im2col is unnecessary. */
static bool reads_in_place(const layer_view *v) {
    const bp_layer *layer = v->layer;
    bool covers_input = layer->padding == 0 && layer->taps * layer->length == v->source->length;
    bool is_contiguous = layer->length == 1 || layer->stride == layer->taps;
    return covers_input && is_contiguous && (layer->taps == 1 || v->source->channels == v->source->pitch);
}

/* im2col: copies the input's windows to rows of pass->windows. With `gradient`, col2im: adds them to it. */
static void copy_windows(const layer_view *v, float *gradient) {
    const bp_layer *layer = v->layer;
    size_t channels = v->source->channels, pitch = bp_round_up(layer->depth, BP_MAX_LANES);
    for (size_t sample = 0, row = 0; sample < v->pass->sample_count; sample++)
        for (size_t position = 0; position < layer->length; position++, row++)
            for (size_t tap = 0; tap < layer->taps; tap++) {
                size_t input_position =
                    position * layer->stride + tap - layer->padding; /* wraps around in the left padding */
                size_t offset = (sample * v->source->length + input_position) * v->source->pitch;
                float *window = v->pass->windows + row * pitch + tap * channels;
                if (input_position >= v->source->length)
                    memset(window, 0, channels * sizeof(float));
                else if (!gradient)
                    memcpy(window, v->in + offset, channels * sizeof(float));
                else
                    for (size_t c = 0; c < channels; c++)
                        gradient[offset + c] += window[c];
            }
}

static const float *get_windows(const layer_view *v) {
    if (reads_in_place(v))
        return v->in;
    copy_windows(v, nullptr);
    return v->pass->windows;
}

static void run_linear_forward(const layer_view *v) {
    size_t depth = v->layer->depth;
    const float *addend = v->layer->input[1] == BP_NO_LAYER ? nullptr : v->other;
    v->pass->gemm->multiply(&(bp_gemm_operands){
        v->row_count, depth, v->pitch, get_windows(v), bp_round_up(depth, BP_MAX_LANES), 1, v->parameters,
        v->parameters + depth * v->pitch, addend, v->out, v->layer->has_fused_relu});
}

static void run_linear_backward(const layer_view *v) {
    /* Rows are accumulated in blocks whose gradients fit in the cache. */
    constexpr size_t max_block_rows = 256;
    const bp_gemm_kernels *matrix = v->pass->gemm;
    size_t depth = v->layer->depth, window_pitch = bp_round_up(depth, BP_MAX_LANES);
    const float *windows = get_windows(v), one = 1;
    gradient_sink sink = get_parameter_sink(v);
    for (size_t row = 0; row < v->row_count; row += max_block_rows, sink.accumulates = true) {
        size_t block_rows = bp_min_size(max_block_rows, v->row_count - row);
        const float *gradient = v->out_gradient + row * v->pitch;
        float *biases = sink.data + depth * v->pitch;
        matrix->multiply(&(bp_gemm_operands){depth, block_rows, v->pitch, windows + row * window_pitch, 1,
                                             window_pitch, gradient, nullptr,
                                             sink.accumulates ? sink.data : nullptr, sink.data, false});
        matrix->multiply(&(bp_gemm_operands){1, block_rows, v->pitch, &one, 0, 0, gradient, nullptr,
                                             sink.accumulates ? biases : nullptr, biases, false});
    }
    if (!v->pass->needs_gradient[v->layer->input[0]])
        return;
    sink = reads_in_place(v) ? acquire_input_sink(v, 0) : (gradient_sink){v->pass->windows, false};
    matrix->transpose(v->parameters, depth, v->layer->channels, v->pass->transposed);
    matrix->multiply(&(bp_gemm_operands){v->row_count, v->layer->channels, window_pitch, v->out_gradient,
                                         v->pitch, 1, v->pass->transposed, nullptr,
                                         sink.accumulates ? sink.data : nullptr, sink.data, false});
    if (!reads_in_place(v))
        copy_windows(v, bp_pass_get_gradient(v->pass, v->layer->input[0], 0));
}

#define FOR_EACH_ROW(offset, v, column)                                                                      \
    for (size_t offset = (column); (offset) < (v)->row_count * (v)->pitch; (offset) += (v)->pitch)

static void compute_batch_moments(const layer_view *v, size_t c) {
    bp_vec mean = bp_splat(0), variance = bp_splat(0);
    FOR_EACH_ROW(offset, v, c) mean += bp_load(v->in + offset);
    mean /= (float)v->row_count;
    FOR_EACH_ROW(offset, v, c)
    variance += (bp_load(v->in + offset) - mean) * (bp_load(v->in + offset) - mean);
    bp_store(v->moments + c, mean);
    bp_store(v->moments + v->pitch + c, variance / (float)v->row_count);
}

static const float *get_moments(const layer_view *v) {
    return v->moments ? v->moments : v->parameters + BP_NORM_MEAN * v->pitch;
}

static void run_batch_norm_forward(const layer_view *v) {
    const float *moments = get_moments(v);
    for (size_t c = 0; c < v->pitch; c += BP_LANES) {
        if (v->moments)
            compute_batch_moments(v, c);
        bp_vec scale = bp_load(v->parameters + c) * compute_inverse_std(bp_load(moments + v->pitch + c));
        bp_vec mean = bp_load(moments + c), shift = bp_load(v->parameters + BP_NORM_SHIFT * v->pitch + c);
        FOR_EACH_ROW(offset, v, c)
        bp_store(v->out + offset, (bp_load(v->in + offset) - mean) * scale + shift);
    }
}

/* dx = scale (g - mean(g) - z mean(g z)) / sigma, with z the standardised input and g the output gradient. */
static void run_batch_norm_backward(const layer_view *v) {
    gradient_sink parameters = get_parameter_sink(v), input = acquire_input_sink(v, 0);
    const float *moments = get_moments(v), inverse_count = v->moments ? 1 / (float)v->row_count : 0;
    for (size_t c = 0; c < v->pitch; c += BP_LANES) {
        bp_vec mean = bp_load(moments + c), variance = bp_load(moments + v->pitch + c);
        bp_vec inverse_std = compute_inverse_std(variance), sum = bp_splat(0), moment = bp_splat(0);
        FOR_EACH_ROW(offset, v, c) {
            sum += bp_load(v->out_gradient + offset);
            moment += bp_load(v->out_gradient + offset) * (bp_load(v->in + offset) - mean);
        }
        write_gradient(parameters, BP_NORM_SCALE * v->pitch + c, moment * inverse_std);
        write_gradient(parameters, BP_NORM_SHIFT * v->pitch + c, sum);
        write_gradient(parameters, BP_NORM_MEAN * v->pitch + c, mean);
        write_gradient(parameters, BP_NORM_VARIANCE * v->pitch + c, variance);
        bp_vec scale = bp_load(v->parameters + c) * inverse_std, mean_gradient = sum * inverse_count;
        bp_vec slope = moment * inverse_std * inverse_std * inverse_count;
        FOR_EACH_ROW(offset, v, c) {
            bp_vec centred = bp_load(v->in + offset) - mean;
            write_gradient(input, offset,
                           scale * (bp_load(v->out_gradient + offset) - mean_gradient - centred * slope));
        }
    }
}

static size_t get_pool_offset(const layer_view *v, size_t row) {
    size_t sample = row / v->layer->length, position = row % v->layer->length;
    return (sample * v->source->length + position * v->layer->stride) * v->pitch;
}

static void run_pool_forward(const layer_view *v) {
    for (size_t row = 0; row < v->row_count; row++) {
        const float *window = v->in + get_pool_offset(v, row);
        for (size_t c = 0; c < v->pitch; c += BP_LANES) {
            bp_vec maximum = bp_load(window + c);
            for (size_t tap = 1; tap < v->layer->taps; tap++)
                maximum = bp_vec_max(maximum, bp_load(window + tap * v->pitch + c));
            bp_store(v->out + row * v->pitch + c, maximum);
        }
    }
}

/* Among equal maxima, the first receives the gradient. */
static void run_pool_backward(const layer_view *v) {
    gradient_sink input = {bp_pass_get_gradient(v->pass, v->layer->input[0], 0), true};
    for (size_t row = 0; row < v->row_count; row++)
        for (size_t c = 0, start = get_pool_offset(v, row); c < v->pitch; c += BP_LANES) {
            bp_vec maximum = bp_load(v->out + row * v->pitch + c);
            bp_vec remaining_gradient = bp_load(v->out_gradient + row * v->pitch + c);
            for (size_t tap = 0, offset = start + c; tap < v->layer->taps; tap++, offset += v->pitch) {
                bp_mask is_maximum = bp_load(v->in + offset) == maximum;
                write_gradient(input, offset, zero_unless(is_maximum, remaining_gradient));
                remaining_gradient = zero_unless(~is_maximum, remaining_gradient);
            }
        }
}

static void run_concat_forward(const layer_view *v) {
    for (size_t side = 0, first = 0; side < 2; side++, first = v->source->channels) {
        const bp_layer *input_layer = &v->pass->graph->layers[v->layer->input[side]];
        for (size_t row = 0; row < v->row_count; row++)
            memcpy(v->out + row * v->pitch + first, (side ? v->other : v->in) + row * input_layer->pitch,
                   input_layer->channels * sizeof(float));
    }
}

static void run_concat_backward(const layer_view *v) {
    for (size_t side = 0, first = 0; side < 2; side++, first = v->source->channels) {
        const bp_layer *input_layer = &v->pass->graph->layers[v->layer->input[side]];
        float *gradient = bp_pass_get_gradient(v->pass, v->layer->input[side], 0);
        for (size_t row = 0; row < v->row_count; row++)
            for (size_t c = 0; c < input_layer->channels; c++)
                gradient[row * input_layer->pitch + c] += v->out_gradient[row * v->pitch + first + c];
    }
}

static void run_softmax_backward(const layer_view *v) {
    gradient_sink input = acquire_input_sink(v, 0);
    FOR_EACH_ROW(start, v, 0) {
        bp_vec sums = bp_splat(0);
        for (size_t offset = start; offset < start + v->pitch; offset += BP_LANES)
            sums += bp_load(v->out + offset) * bp_load(v->out_gradient + offset);
        float mean = bp_lane_sum(sums);
        for (size_t offset = start; offset < start + v->pitch; offset += BP_LANES)
            write_gradient(input, offset,
                           bp_load(v->out + offset) * (bp_load(v->out_gradient + offset) - mean));
    }
}

BP_INLINE bp_vec compute_silu_derivative(bp_vec x) {
    bp_vec gate = sigmoid(x);
    return gate * (1 + x * (1 - gate));
}

/* Element-wise layers: X and OTHER are the inputs, Y is the output and G is its gradient. */
#define X bp_load(v.in + offset)
#define OTHER bp_load(v.other + offset)
#define Y bp_load(v.out + offset)
#define G bp_load(v.out_gradient + offset)
#define FOR_EACH_VECTOR for (size_t offset = 0; offset < v.row_count * v.pitch; offset += BP_LANES)
#define OUTPUT(value) FOR_EACH_VECTOR bp_store(v.out + offset, value)
#define INPUT_GRADIENT(side, value)                                                                          \
    do {                                                                                                     \
        gradient_sink sink = acquire_input_sink(&v, side);                                                   \
        FOR_EACH_VECTOR write_gradient(sink, offset, value);                                                 \
    } while (0)

// clang-format off
static void run_forward(bp_pass *pass, int index) {
    if (pass->graph->layers[index].kind == BP_LAYER_INPUT)
        return;
    const layer_view v = make_layer_view(pass, index);
    switch (v.layer->kind) {
    case BP_LAYER_INPUT:      break;
    case BP_LAYER_LINEAR:     run_linear_forward(&v); break;
    case BP_LAYER_BATCH_NORM: run_batch_norm_forward(&v); break;
    case BP_LAYER_RELU:       OUTPUT(zero_unless(X > 0, X)); break;
    case BP_LAYER_SILU:       OUTPUT(X * sigmoid(X)); break;
    case BP_LAYER_SIGMOID:    OUTPUT(sigmoid(X)); break;
    case BP_LAYER_SOFTMAX:    FOR_EACH_ROW(offset, &v, 0) compute_softmax(v.in + offset, v.layer->channels, v.out + offset); break;
    case BP_LAYER_MAX_POOL:   run_pool_forward(&v); break;
    case BP_LAYER_ADD:        OUTPUT(X + OTHER); break;
    case BP_LAYER_MULTIPLY:   OUTPUT(X * OTHER); break;
    case BP_LAYER_CONCAT:     run_concat_forward(&v); break;
    }
}

static void run_backward(bp_pass *pass, int index) {
    const layer_view v = make_layer_view(pass, index);
    switch (v.layer->kind) {
    case BP_LAYER_INPUT:      break;
    case BP_LAYER_LINEAR:     run_linear_backward(&v); break;
    case BP_LAYER_BATCH_NORM: run_batch_norm_backward(&v); break;
    case BP_LAYER_RELU:       INPUT_GRADIENT(0, zero_unless(Y > 0, G)); break;
    case BP_LAYER_SILU:       INPUT_GRADIENT(0, G * compute_silu_derivative(X)); break;
    case BP_LAYER_SIGMOID:    INPUT_GRADIENT(0, G * Y * (1 - Y)); break;
    case BP_LAYER_SOFTMAX:    run_softmax_backward(&v); break;
    case BP_LAYER_MAX_POOL:   run_pool_backward(&v); break;
    case BP_LAYER_ADD:        INPUT_GRADIENT(0, G); INPUT_GRADIENT(1, G); break;
    case BP_LAYER_MULTIPLY:   INPUT_GRADIENT(0, G * OTHER); INPUT_GRADIENT(1, G * X); break;
    case BP_LAYER_CONCAT:     run_concat_backward(&v); break;
    }
}
// clang-format on

BP_DEFINE_KERNELS(bp_layer_kernels) = {run_forward, run_backward, compute_softmax};
