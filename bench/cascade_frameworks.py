"""The shipped cascade in PyTorch and ONNX Runtime on one thread, for comparison with bench/cascade.c.

Requires torch, safetensors, onnx and onnxruntime, and is skipped if one is missing.
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

try:
    torch, onnxruntime, onnx = map(import_module, ("torch", "onnxruntime", "onnx"))
    load_file = import_module("safetensors.torch").load_file
except ImportError as missing:
    print(f"The cascade in PyTorch and ONNX Runtime: skipped, {missing}")
    sys.exit()

nn = torch.nn
Tensor = Any
ELEMENTS, SNAPSHOTS, CANDIDATES = 10, 150, 6
TENSORS = load_file(Path(__file__).resolve().parents[1] / "weights" / "cascade.safetensors")
ROWS, COLUMNS = torch.triu_indices(ELEMENTS, ELEMENTS)
IDENTITY = torch.eye(ELEMENTS)
LOOK = torch.exp(1j * torch.pi * (torch.arange(ELEMENTS) - 4.5) * 0.17365)
BLOCKING = (IDENTITY - 1 / ELEMENTS) * LOOK.conj()


def load_batch_norm(name: str) -> tuple[Tensor, Tensor]:
    scale = TENSORS[f"{name}.weight"] / (TENSORS[f"{name}.running_var"] + 1e-5).sqrt()
    return scale, TENSORS[f"{name}.bias"] - scale * TENSORS[f"{name}.running_mean"]


def load_layer(name: str) -> tuple[Tensor, Tensor]:
    """Returns the weight and bias, with the batch norm folded in as beampath does."""
    weight, bias = TENSORS[f"{name}.weight"], TENSORS[f"{name}.bias"]
    if f"{name}.norm.weight" not in TENSORS:
        return weight[:, :60].contiguous() if name == "resnet.in" else weight, bias  # steering is zero
    scale, shift = load_batch_norm(f"{name}.norm")
    return weight * scale[:, None], bias * scale + shift


SCALE, SHIFT = load_batch_norm("scaling")
LAYERS = {
    name.removesuffix(".weight"): load_layer(name.removesuffix(".weight"))
    for name, tensor in TENSORS.items()
    if tensor.ndim == 2
}


def apply_dense(name: str, x: Tensor) -> Tensor:
    return nn.functional.linear(x, *LAYERS[name])


def run_torch_network(x: Tensor) -> Tensor:
    x = apply_dense(
        "encoder.2", apply_dense("encoder.1", apply_dense("encoder.0", x * SCALE + SHIFT).relu()).relu()
    )
    x = apply_dense("resnet.in", x)
    for i in range(3):
        x = x + apply_dense(f"resnet.{i}.second", nn.functional.silu(apply_dense(f"resnet.{i}.first", x)))
    return apply_dense("resnet.out", x)


def compute_weights(run_network: Callable[[Tensor], Tensor], snapshots: Tensor) -> Tensor:
    """Maps (frame, element, snapshot) to weights, without beampath's input and mask checks."""
    blocked = BLOCKING @ (snapshots @ snapshots.mH) @ BLOCKING.mH
    blocked = blocked / blocked.diagonal(0, 1, 2).real.mean(1)[:, None, None] + 1
    trace = torch.linalg.inv(blocked + 3e-5 * IDENTITY).diagonal(0, 1, 2).real.sum(1)
    loading = (30 * ELEMENTS / trace)[:, None, None]
    inverse = loading * (torch.linalg.inv(blocked + loading * IDENTITY) - 1 / ELEMENTS / (ELEMENTS + loading))
    sign = inverse.diagonal(1, 1, 2).imag.sum(1, keepdim=True).sign()
    triangle = inverse[:, ROWS, COLUMNS]
    output = run_network(torch.cat([triangle.real, sign * triangle.imag], 1))
    phases = output[:, :-CANDIDATES].reshape(-1, CANDIDATES, ELEMENTS)
    return LOOK * torch.exp(1j * sign * phases[torch.arange(len(output)), output[:, -CANDIDATES:].argmax(1)])


def time_fastest(call: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeat))


def create_onnx_network() -> Callable[[Tensor], Tensor]:
    helper = onnx.helper
    nodes: list[Any] = []
    constants: list[Any] = []

    def add_node(operator: str, *inputs: str | Tensor) -> str:
        names = [part if isinstance(part, str) else f"c{len(nodes)}.{i}" for i, part in enumerate(inputs)]
        for name, part in zip(names, inputs, strict=True):
            if not isinstance(part, str):
                constants.append(onnx.numpy_helper.from_array(part.numpy(), name))
        nodes.append(helper.make_node(operator, names, [output := f"n{len(nodes)}"]))
        return output

    def add_gemm(name: str, x: str) -> str:
        return add_node("Gemm", x, LAYERS[name][0].T, LAYERS[name][1])

    x = add_node("Add", add_node("Mul", "x", SCALE), SHIFT)
    x = add_gemm(
        "resnet.in",
        add_gemm(
            "encoder.2", add_node("Relu", add_gemm("encoder.1", add_node("Relu", add_gemm("encoder.0", x))))
        ),
    )
    for i in range(3):
        branch = add_gemm(f"resnet.{i}.first", x)
        x = add_node(
            "Add", x, add_gemm(f"resnet.{i}.second", add_node("Mul", branch, add_node("Sigmoid", branch)))
        )
    graph_io = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)]
        for name in ("x", add_gemm("resnet.out", x))
    ]
    graph = helper.make_graph(nodes, "cascade", *graph_io, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda x: torch.from_numpy(session.run(None, {"x": x.numpy()})[0])


def time_inference() -> None:
    exported, example = create_onnx_network(), torch.rand(4, len(SCALE))
    torch.testing.assert_close(exported(example), run_torch_network(example), rtol=1e-3, atol=1e-2)
    for name, run_network in (("PyTorch", run_torch_network), ("ONNX Runtime", exported)):
        for batch in (1, 64, 256):
            features = torch.rand(batch, len(SCALE))
            snapshots = torch.randn(batch, ELEMENTS, SNAPSHOTS, dtype=torch.complex64)
            repeat = 10 + 500 // batch
            with torch.inference_mode():
                network_seconds = time_fastest(partial(run_network, features), repeat) / batch
                total_seconds = time_fastest(partial(compute_weights, run_network, snapshots), repeat) / batch
            print(
                f"  {name:12} batch {batch:4}: {1e6 * total_seconds:6.1f} us/frame,"
                f" network {1e6 * network_seconds:.1f}"
            )


def time_training(stage: str, model: Any, loss: Any, inputs: Tensor) -> None:
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    target = torch.rand_like(model(inputs))

    def run_step() -> None:
        optimiser.zero_grad()
        loss(model(inputs), target).backward()
        optimiser.step()

    rate = len(inputs) / time_fastest(run_step, 100)
    print(f"  PyTorch training, {stage:11} batch {len(inputs):4}: {rate:7.0f} samples/s")


def main() -> None:
    torch.set_num_threads(1)
    print(f"The cascade in PyTorch {torch.__version__} and ONNX Runtime {onnxruntime.__version__}")
    time_inference()
    widths, layers = (110, 150, 90, 60, 90, 150, 90), []
    for i in range(len(widths) - 1):
        layers += [nn.Linear(widths[i], widths[i + 1]), nn.BatchNorm1d(widths[i + 1]), nn.ReLU()]
    autoencoder = nn.Sequential(*layers, nn.Linear(90, 110), nn.Sigmoid())
    time_training("autoencoder", autoencoder, nn.MSELoss(), torch.rand(1024, 110))
    # Without the skip connections and the frozen encoder, which slightly favours PyTorch.
    blocks = [part for _ in range(3) for part in (nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, 128))]
    resnet = nn.Sequential(nn.Linear(80, 128), *blocks, nn.Linear(128, 10))
    time_training("resnet", resnet, nn.HuberLoss(), torch.rand(32, 80))


if __name__ == "__main__":
    main()
