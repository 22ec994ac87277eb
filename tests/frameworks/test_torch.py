"""PyTorch, as its wheel comes."""

from harness import record_default


def test_a_training_loop_computes_what_it_does_untraced(python):
    source = """
        import torch
        weight = torch.ones(3, requires_grad=True)
        (weight * weight).sum().backward()
        print(weight.grad.tolist())
        """
    assert record_default(python, source).result.stdout == "[2.0, 2.0, 2.0]\n"
