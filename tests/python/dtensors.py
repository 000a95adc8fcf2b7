"""Checks of DTensors and FSDP2, which test_sharded.py runs on four processes."""

import copy
import weakref
from unittest import mock

import float64
import pytest
import scoring
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.utils.checkpoint import checkpoint

import rollmark


def placed(tensor, mesh, *placements):
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def check_sharded_vocabulary(mesh, vocab, op=scoring.call):
    """The vocabulary is split over the mesh's last dimension."""
    others = [Replicate()] * (mesh.ndim - 1)
    layouts = {"score": [Shard(2)], "linear_score": [Replicate(), Shard(0), Shard(0)]}
    for name, layout in layouts.items():
        inputs = scoring.operands(name, (2, 4), vocab, mesh.device_type)
        parts = [placed(x, mesh, *others, each) for x, each in zip(inputs, layout, strict=True)]
        ids, options = scoring.random_call(vocab, (2, 4), vocab, mesh.device_type)
        expected, right = scoring.results(
            scoring.exact, [x.double() for x in inputs], ids, **options
        )
        scores, gradients = scoring.results(
            op, parts, placed(ids, mesh, *others, Replicate()), **options
        )
        scoring.assert_scores(scores, expected, of_head=name != "score")
        assert [x.placements for x in gradients] == [x.placements for x in parts]
        float64.assert_head_gradients([x.full_tensor() for x in gradients], right, torch.float32)


class Model(nn.Module):
    """Its vocabulary does not divide evenly among the processes."""

    def __init__(self, tied):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.body = nn.Embedding(53, 8), nn.Linear(8, 8)
        self.head = nn.Linear(8, 53, bias=not tied)
        if tied:
            self.head.weight = self.embedding.weight

    def forward(self, ids, op):
        hidden = self.body(self.embedding(ids))
        if op is None:
            return hidden
        return self.loss(hidden, ids, op)

    def loss(self, hidden, ids, op):
        scores = op([hidden, *self.head.parameters()], ids.roll(1), also=["entropy"])
        return (scores.logp + 0.1 * scores.entropy).mean()


def tokens_of(worker, device):
    """Each has its own number of them."""
    return (torch.arange(3 + worker, device=device) * 7 + worker * 11) % 53


def check_fsdp(mesh, op=scoring.call, tensor_parallel=None, tied=False, inside=True):
    """Two steps leave the gradient of the workers' mean loss, summed over the steps."""
    device = mesh.device_type
    model = Model(tied).to(device)
    exact = copy.deepcopy(model).double()
    if tensor_parallel is not None:
        parallelize_module(model.head, tensor_parallel, ColwiseParallel())
    if not tied:
        fully_shard(model.head, mesh=mesh)
    fully_shard(model, mesh=mesh, reshard_after_forward=True)
    workers = mesh.mesh.flatten().tolist()
    ids = tokens_of(workers.index(dist.get_rank()), device)
    for _ in range(2):
        (model(ids, op) if inside else model.loss(model(ids, None), ids, op)).backward()
        for worker in range(len(workers)):
            (exact(tokens_of(worker, device), scoring.exact) / len(workers)).backward()
    assert all(x.grad.placements == x.placements for x in model.parameters())
    gradients = [x.grad.full_tensor() for x in model.parameters()]
    float64.assert_head_gradients(gradients, [x.grad for x in exact.parameters()], torch.float32)


def check_the_gathered_weight_is_let_go(mesh):
    hidden, whole, _, ids = float64.head((5,), 8, 53, torch.float32, mesh.device_type)
    weight, seen = placed(whole, mesh, Shard(0)).requires_grad_(), []
    to_local = DTensor.to_local

    def watched(*arguments, **keywords):
        gathered = to_local(*arguments, **keywords)
        seen.append(weakref.ref(gathered))
        return gathered

    with mock.patch.object(DTensor, "to_local", watched), torch.autocast(mesh.device_type):
        loss = rollmark.linear_logp(hidden, weight, ids).sum()
        plain = rollmark.linear_logp(hidden, whole.requires_grad_(), ids).sum()
    assert [gathered() for gathered in seen] == [None]
    (loss + plain).backward(retain_graph=True)
    float64.assert_head_gradients([weight.grad.full_tensor()], [whole.grad], torch.bfloat16)
    with torch.no_grad():
        weight.mul_(2)
    with pytest.raises(RuntimeError, match="weight was modified by an inplace operation"):
        loss.backward()


def check_refusals(line, grid):
    hidden, weight, bias, ids = float64.head((4,), 8, 12, torch.float32, "cpu")
    logits, states = hidden @ weight.T, placed(hidden, line, Replicate())
    rows = placed(weight, line, Shard(0))
    vocabulary_alone = "must be sharded along the vocabulary alone"
    for inputs, options, words in [
        ([placed(logits, line, Shard(0))], {}, f"logits {vocabulary_alone}"),
        ([placed(logits, grid, Shard(1), Shard(1))], {}, f"logits {vocabulary_alone}"),
        ([DTensor.from_local(logits, line, [Partial()])], {}, f"logits {vocabulary_alone}"),
        ([placed(logits, line, Shard(1))], {"group": line.get_group()}, "come from logits"),
        ([logits], {"mask": placed(ids, line, Shard(0))}, "mask must be replicated"),
        ([placed(hidden, line, Shard(0)), rows], {}, "hidden must be replicated"),
        ([states, placed(weight, line, Shard(1))], {}, f"weight {vocabulary_alone}"),
        ([states, placed(weight, grid, Shard(0), Shard(0))], {}, "weight must be on the mesh"),
        ([states, rows, bias], {}, "bias must be placed as the weight is"),
    ]:
        with pytest.raises(ValueError, match=words):
            scoring.call(inputs, ids, **options)
    # With no shape given, each process takes its own width for everyone's.
    uneven = DTensor.from_local(logits[:, : 2 + line.get_rank()], line, [Shard(1)])
    assert rollmark.selected_logp(uneven, ids % 2).isnan().all()


def checkpointed(inputs, ids, **options):
    return checkpoint(scoring.call, inputs, ids, use_reentrant=False, **options)


def check_all():
    line = init_device_mesh("cpu", (4,))
    grid = init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "inner"))
    for vocab in (5, 64, 301, 302):  # With 5, the last process holds nothing.
        check_sharded_vocabulary(line, vocab)
    check_sharded_vocabulary(grid, 303)
    check_fsdp(grid["inner"])
    check_fsdp(line, tied=True)
    check_fsdp(line, tied=True, inside=False)
    check_fsdp(line, checkpointed)
    check_fsdp(grid)  # HSDP.
    check_fsdp(grid["outer"], tensor_parallel=grid["inner"])
    check_the_gathered_weight_is_let_go(line)
    check_refusals(line, grid)
    if grid.get_local_rank("outer") == 0:  # Compiling takes seconds in each process.
        compiled = torch.compile(scoring.call, fullgraph=True, backend="aot_eager")
        check_sharded_vocabulary(grid["inner"], 301, compiled)

        def saving_only_shards(inputs, ids, **options):
            scores = compiled(inputs, ids, **options)
            assert all(x.numel() < inputs[1].numel() for x in scores.logp.grad_fn.saved_tensors)
            return scores

        check_fsdp(grid["inner"], saving_only_shards)
