"""Indexing, shapes and usage with PyTorch, and pandas where Arrow holds its strings."""

import json

from harness import XTRACE, record_default, succeed
from shapes import PANDAS, PANDAS_FRAME, TABLE, recorded_and_true


def test_shapes_and_dtypes_of_tensors(python):
    dtypes = "bool uint8 int64 bfloat16 float16 float64 complex64 float8_e5m2 uint32".split()
    known = [
        "torch.tensor(1.5)",
        "torch.ones(0, 3)",
        "torch.ones(2, 3).t()[1:]",
        "torch.ones(1, 2, 3, 4, 5, 6, 7)",
        "torch.ones(2, 3).to_sparse()",
        "torch.empty(2, 3, device='meta')",
        "torch.nn.Linear(4, 2).weight",
        *(f"torch.empty(2, dtype=torch.{dtype})" for dtype in dtypes),
    ]
    unknown = {
        "torch.nested.nested_tensor([torch.ones(2)])": "<Tensor>",
        "torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged)": "<NestedTensor>",
    }
    describe = """lambda x: x.is_nested or '%s(%s, shape=%s)' % (
        type(x).__name__, str(x.dtype)[6:], tuple(x.shape))"""
    recorded, true = recorded_and_true(python, "import torch", known + list(unknown), describe)
    assert recorded == true | unknown


def test_frames_whose_labels_are_in_arrow(python):
    recorded, true = recorded_and_true(python, PANDAS_FRAME, PANDAS, TABLE)
    assert recorded == true


def test_usage_of_torch(python):
    source = """
        import torch, torch.nn.functional as F
        x = torch.ones(4, 3, dtype=torch.float64)
        for _ in range(100):
            x[x > 0], x[:, 0], x * 2, x.mul(2), F.softmax(x, dim=1)
            x[0] = 1.5
        """
    record_default(python, source, "-A", "torch.*", "-N", "<import>")
    words = ["usage", "--from=__main__", "--to=torch", "--format=json"]
    functions = json.loads(succeed(XTRACE, *words).stdout)["functions"]
    tensor = "Tensor<float64, 2d>"
    assert {(f["public_name"], e["form"]): e["calls"] for f in functions for e in f["forms"]} == {
        ("torch.ones", "(int, int, dtype=torch.dtype<float64>)"): 1,
        ("torch.Tensor.__getitem__", f"{tensor}[Tensor<bool, 2d>]"): 100,
        ("torch.Tensor.__getitem__", f"{tensor}[slice, int]"): 100,
        ("torch.Tensor.__setitem__", f"{tensor}[int] = float"): 100,
        ("torch.Tensor.__gt__", f"({tensor}, int) as >"): 100,
        ("torch.Tensor.__mul__", f"({tensor}, int) as *"): 100,
        ("torch.Tensor.mul", f"({tensor}, int)"): 100,
        ("torch.nn.functional.softmax", f"({tensor}, dim=int)"): 100,
    }
