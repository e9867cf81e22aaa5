/* Checks kernels against scalar C, and gradients against finite differences, at each instruction set. */
#include "check.h"

#include "core/random.h"
#include "nn/loss.h"
#include <string.h>

constexpr int sample_count = 7;
constexpr int class_count = 19;

static float *draw_floats(size_t count, bp_random *random, bp_arena *arena) {
    float *values = BP_NEW(arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)bp_random_normal(random);
    return values;
}

static void check_product(bp_isa isa, size_t rows, size_t depth, size_t columns, bp_random *random) {
    bp_arena arena = {};
    bool transposed = bp_random_index(random, 2);
    bp_gemm_operands p = {rows,
                          depth,
                          columns,
                          draw_floats(rows * depth, random, &arena),
                          transposed ? 1 : depth,
                          transposed ? rows : 1,
                          .applies_relu = bp_random_index(random, 2)};
    p.right = draw_floats(depth * columns, random, &arena);
    p.bias = draw_floats(columns, random, &arena);
    p.addend = draw_floats(rows * columns, random, &arena);
    p.out = BP_NEW(&arena, float, rows *columns);
    bp_gemm_kernels_for(isa)->multiply(&p);
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++) {
            double sum = p.bias[c] + p.addend[r * columns + c];
            for (size_t k = 0; k < depth; k++)
                sum += p.left[r * p.left_row_stride + k * p.left_depth_stride] * p.right[k * columns + c];
            assert_near(p.out[r * columns + c], p.applies_relu ? fmax(sum, 0) : sum, 1e-4);
        }
    bp_arena_free(&arena);
}

static void products_match_scalar_code(UNUSED void **state) {
    bp_random random = {1};
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++)
        for (size_t rows = 1; rows <= 15; rows++)
            for (size_t columns = 16; columns <= 176; columns += 16)
                check_product(isa, rows, 1 + bp_random_index(&random, 20), columns, &random);
}

static void transpose_pads_with_zeros(UNUSED void **state) {
    bp_arena arena = {};
    bp_random random = {2};
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++) {
        float *in = draw_floats(21 * 48, &random, &arena), *out = draw_floats(37 * 32, &random, &arena);
        bp_gemm_kernels_for(isa)->transpose(in, 21, 37, out);
        for (size_t c = 0; c < 37; c++)
            for (size_t r = 0; r < 32; r++)
                assert_true(out[c * 32 + r] == (r < 21 ? in[r * 48 + c] : 0));
    }
    bp_arena_free(&arena);
}

/* A network with every layer type, and every input layout of a linear layer. */
typedef struct fixture {
    bp_arena arena;
    bp_graph graph;
    int outputs[4];
    float *parameters, *inputs, target[class_count];
} fixture;

static void build_fixture(fixture *f) {
    bp_graph *g = &f->graph;
    int x = bp_graph_add_convolution(g, bp_graph_add_input(g, 13, 3), 5, 3, 1, "stem");
    x = bp_graph_add_activation(g, bp_graph_add_batch_norm(g, x, "stem_norm"), BP_LAYER_RELU);
    int branch = bp_graph_add_batch_norm(g, bp_graph_add_convolution(g, x, 5, 5, 1, "branch"), "branch_norm");
    x = bp_graph_add_activation(g, bp_graph_add_merge(g, x, branch, BP_LAYER_ADD), BP_LAYER_RELU);
    x = bp_graph_add_max_pool(g, x, 2);
    int wide = bp_graph_add_convolution(g, bp_graph_add_convolution(g, x, 6, 3, 2, "strided"), 16, 1, 1,
                                        "pointwise");
    int flat = bp_graph_add_activation(g, bp_graph_add_dense(g, wide, 9, "flat"), BP_LAYER_SILU);
    int logits = bp_graph_add_dense(g, bp_graph_add_batch_norm(g, x, "lone_norm"), class_count, "logits");
    int gate = bp_graph_add_dense(g, bp_graph_add_activation(g, logits, BP_LAYER_SOFTMAX), 9, "gate");
    gate = bp_graph_add_merge(g, flat, bp_graph_add_activation(g, gate, BP_LAYER_SIGMOID), BP_LAYER_MULTIPLY);
    int concatenated = bp_graph_add_merge(g, gate, flat, BP_LAYER_CONCAT);
    memcpy(f->outputs,
           (int[]){logits, concatenated, bp_graph_add_dense(g, concatenated, 4, "last"), BP_NO_LAYER},
           sizeof f->outputs);
    assert_ok(bp_graph_validate(g, &test_error));

    bp_random random = {3};
    f->parameters = BP_NEW(&f->arena, float, g->parameter_count);
    bp_graph_initialise(g, 1, f->parameters);
    for (const bp_layer *layer = g->layers; layer < g->layers + g->count; layer++)
        for (size_t i = 0; i < layer->row_count * layer->pitch; i++)
            if (i % layer->pitch < layer->channels)
                f->parameters[layer->offset + i] += (float)bp_random_uniform(&random, -0.2, 0.2);
    f->inputs = draw_floats(sample_count * bp_get_layer_size(g->layers), &random, &f->arena);
    for (size_t c = 0; c < class_count; c++)
        f->target[c] = (float)(c + 1) * 2 / (class_count * (class_count + 1));
}

static bp_pass *create_pass(fixture *f, bp_isa isa) {
    bp_pass *pass = bp_pass_create(&f->graph, f->parameters, f->outputs, sample_count, &f->arena);
    pass->gemm = bp_gemm_kernels_for(isa);
    pass->kernels = bp_layer_kernels_for(isa);
    memcpy(pass->values[0], f->inputs, sample_count * bp_get_layer_size(f->graph.layers) * sizeof(float));
    return pass;
}

static double compute_loss(const fixture *f, bp_pass *pass) {
    double loss = 0;
    bp_pass_forward(pass, sample_count);
    for (size_t i = 0; i < sample_count; i++)
        loss += bp_compute_cross_entropy(pass, f->outputs[0], i, f->target, 0.1F) +
                bp_compute_squared_error(pass, f->outputs[1], i, f->target, 0.1F) +
                bp_compute_huber_loss(pass, f->outputs[2], i, f->target, 0.5F, 0.3F);
    return loss;
}

/* Uses both one-sided differences, because a step may cross the kink of a ReLU or max pool on one side. */
static void check_derivative(const fixture *f, bp_pass *pass, float *parameter, double derivative) {
    const float step = 1e-3F, original = *parameter;
    double loss = compute_loss(f, pass);
    *parameter = original + step;
    double forward_difference = (compute_loss(f, pass) - loss) / step;
    *parameter = original - step;
    double backward_difference = (loss - compute_loss(f, pass)) / step;
    *parameter = original;
    double tolerance = 1.5e-3 + 0.01 * fabs(derivative);
    assert_between(derivative, fmin(forward_difference, backward_difference) - tolerance,
                   fmax(forward_difference, backward_difference) + tolerance);
}

static void gradients_match_finite_differences(UNUSED void **state) {
    fixture f = {};
    build_fixture(&f);
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++) {
        bp_pass *pass = create_pass(&f, isa);
        bp_pass_enable_training(pass, 0, &f.arena);
        pass->uses_running_statistics = isa == BP_ISA_AVX2;
        pass->parameter_gradient = BP_NEW(&f.arena, float, f.graph.parameter_count);
        for (int call = 0; call < 2; call++) { /* gradients accumulate */
            compute_loss(&f, pass);
            bp_pass_backward(pass);
        }
        for (const bp_layer *layer = f.graph.layers; layer < f.graph.layers + f.graph.count; layer++) {
            size_t rows = layer->kind == BP_LAYER_BATCH_NORM ? BP_NORM_MEAN : layer->row_count;
            for (size_t offset = layer->offset; offset < layer->offset + rows * layer->pitch; offset += 3)
                check_derivative(&f, pass, &f.parameters[offset], pass->parameter_gradient[offset] / 2);
        }
    }
    bp_arena_free(&f.arena);
}

static void folding_and_batching_preserve_outputs(UNUSED void **state) {
    fixture f = {}, folded = {};
    build_fixture(&f);
    build_fixture(&folded);
    bp_graph_fold(&folded.graph, folded.outputs, folded.parameters);
    bp_pass *unfolded = create_pass(&f, BP_ISA_BASELINE);
    bp_pass_forward(unfolded, sample_count);
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++) {
        bp_pass *block = create_pass(&folded, isa), *single = create_pass(&folded, isa);
        bp_pass_forward(block, sample_count);
        bp_pass_forward(single, 1);
        assert_false(block->live[2]); /* the stem's batch norm */
        int last = f.outputs[2];
        assert_memory_equal(block->values[last], single->values[last], 4 * sizeof(float));
        for (size_t i = 0; i < sample_count; i++)
            for (size_t c = 0; c < 4; c++)
                assert_near(bp_pass_get_values(block, last, i)[c], bp_pass_get_values(unfolded, last, i)[c],
                            2e-4);
    }
    bp_arena_free(&f.arena);
    bp_arena_free(&folded.arena);
}

static void activations_match_their_formulas(UNUSED void **state) {
    static const float x[] = {-100, -7.3F, -0.4F, 0, 0.9F, 12, 100};
    fixture f = {};
    bp_graph_add_input(&f.graph, 1, BP_COUNT(x));
    const bp_layer_kind kinds[] = {BP_LAYER_SIGMOID, BP_LAYER_SILU, BP_LAYER_SOFTMAX};
    for (size_t i = 0; i < 4; i++)
        f.outputs[i] = i < 3 ? bp_graph_add_activation(&f.graph, 0, kinds[i]) : BP_NO_LAYER;
    f.parameters = f.inputs = BP_NEW(&f.arena, float, sample_count *BP_MAX_LANES);
    memcpy(f.inputs, x, sizeof x);
    f.inputs[6] = 13;
    double sum = 0;
    for (size_t c = 0; c < BP_COUNT(x); c++)
        sum += exp((double)f.inputs[c]);
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++) {
        bp_pass *pass = create_pass(&f, isa);
        bp_pass_forward(pass, 1);
        for (size_t c = 0; c < BP_COUNT(x); c++) {
            double value = f.inputs[c];
            assert_near(pass->values[1][c], 1 / (1 + exp(-value)), 3e-7);
            assert_near(pass->values[2][c], value / (1 + exp(-value)), 3e-6);
            assert_near(pass->values[3][c], exp(value) / sum, 3e-7);
        }
    }
    bp_arena_free(&f.arena);
}

static void mismatched_layers_are_rejected(UNUSED void **state) {
    bp_graph graph = {};
    bp_graph_add_merge(&graph, bp_graph_add_input(&graph, 1, 3), bp_graph_add_input(&graph, 1, 4),
                       BP_LAYER_ADD);
    assert_fails(bp_graph_validate(&graph, &test_error), BP_ERROR_USAGE, "different shapes");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_scalar_code),
        cmocka_unit_test(transpose_pads_with_zeros),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(folding_and_batching_preserve_outputs),
        cmocka_unit_test(activations_match_their_formulas),
        cmocka_unit_test(mismatched_layers_are_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
