import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from pytest import approx
from torch.utils.flop_counter import FlopCounterMode

from colonycount import ColonyCountError
from colonycount.core import counting
from colonycount.core.inference.cpu import OnnxRuntime
from colonycount.core.inference.gpu import TorchRuntime, network_of, prove
from colonycount.core.inference.runtimes import find_gpu
from colonycount.core.models.file import Card, Model, load_model
from support import ROOT
from support.files import read_band, with_alpha


@pytest.fixture
def block(simulated):
    return with_alpha(simulated.rgb[:, :320, :896], np.ones((320, 896)))


def test_the_gpu_code_on_torchs_cpu_agrees_with_onnx_runtime(simulated, write, count, monkeypatch):
    mosaic = write(simulated.rgb[:, 200:400, :600])
    expected = count(mosaic, block_tiles=1)
    monkeypatch.setattr(counting, "choose_runtime", lambda model, _, __, points: TorchRuntime(model, points, "cpu"))
    result = count(mosaic, block_tiles=1, points=True)
    assert expected.abundance > 300 and result.abundance == approx(expected.abundance, rel=0.005)
    assert np.abs(read_band(result.density_path) - read_band(expected.density_path)).sum() < 0.03 * expected.abundance


def test_the_integer_graph_is_the_network_that_was_trained(block):
    model = load_model()
    with torch.no_grad():
        trained = network_of(model)(torch.from_numpy(block)[None]).gated[0, 0].numpy()
    counted = OnnxRuntime(model, False).predict(block).cells[0]
    assert counted.sum() == approx(trained.sum(), rel=0.002) and np.abs(counted - trained).sum() < 0.02 * trained.sum()


def device_with_memory_for(pixels, monkeypatch):
    """Let the integer graph stand in for a device, which cannot be made to run out of memory on demand."""
    model = load_model()
    cpu, batches = OnnxRuntime(model, True), []

    def on_device(self, blocks):
        if len(blocks) * blocks[0][0].numel() > pixels:
            raise torch.OutOfMemoryError("CUDA out of memory")
        batches.append(len(blocks))
        answers = (cpu.predict(block.contiguous().numpy()) for block in blocks)
        return [np.stack(maps) for maps in zip(*answers, strict=True)]

    monkeypatch.setattr(TorchRuntime, "_on_device", on_device)
    return TorchRuntime(model, True, "cpu"), cpu, batches


@pytest.mark.parametrize(("memory", "caution"), [(200_000, "smaller blocks"), (1000, "the CPU is counting")])
def test_a_full_device_gets_smaller_blocks_and_then_the_cpu(block, monkeypatch, memory, caution):
    runtime, cpu, _ = device_with_memory_for(memory, monkeypatch)
    for found, expected in zip(runtime.predict(block), cpu.predict(block), strict=True):
        assert found == approx(expected, abs=1e-5)
    assert caution in runtime.cautions[-1]


def test_blocks_that_wait_together_are_one_batch(block, monkeypatch):
    runtime, cpu, batches = device_with_memory_for(10**9, monkeypatch)
    blocks = [np.ascontiguousarray(block[:, :, left : left + 256]) for left in (0, 256, 512)] + [block]
    with ThreadPoolExecutor(4) as pool:
        with runtime._device_lock:
            answers = pool.map(runtime.predict, blocks)
            while len(runtime._queue) < 4:
                time.sleep(0.01)
        assert all(np.array_equal(one.cells, cpu.predict(own).cells) for one, own in zip(answers, blocks, strict=True))
    assert sorted(batches) == [1, 3]


def test_a_device_is_proved_by_a_convolution():
    assert prove("cpu") == "cpu"


def test_a_device_that_is_not_there_is_named(mosaic, count):
    absent = "cuda" if torch.backends.mps.is_available() else "mps"
    with pytest.raises(ColonyCountError, match=f"no {absent} device"):
        count(mosaic, device=absent)


@pytest.mark.gpu
def test_a_real_gpu_agrees_with_the_cpu(mosaic, count):
    result = count(mosaic, device=find_gpu())
    assert result.device in ("cuda", "mps")
    assert result.abundance == approx(count(mosaic, device="cpu").abundance, rel=0.005)


def test_the_shipped_model_is_small_and_light():
    assert (ROOT / "resources/models/penguins.ccmodel").stat().st_size <= 8e6
    with FlopCounterMode(display=False) as counter:
        network_of(load_model())(torch.zeros(1, 4, 448, 448))
    assert 1e9 < counter.get_total_flops() <= 2.5e9


@pytest.mark.parametrize("harm", ["cut short", "one bit", "text", "empty"])
def test_a_damaged_model_is_refused(tmp_path, harm):
    content = bytearray(load_model().to_bytes())
    content[len(content) // 5] ^= harm == "one bit"
    (tmp_path / "m").write_bytes(
        {"cut short": content[:-100], "text": b"a model\n" * 9, "empty": b""}.get(harm, content)
    )
    with pytest.raises(ColonyCountError, match="damaged"):
        load_model(tmp_path / "m")


def test_a_model_from_a_newer_version_says_so(tmp_path):
    (tmp_path / "m").write_bytes(Model(Card("m", "compact", 0.12, format_version=99), {}, {}).to_bytes())
    with pytest.raises(ColonyCountError, match="a newer "):
        load_model(tmp_path / "m")


def test_a_model_cannot_read_other_files(tmp_path, monkeypatch):
    import onnx

    model = load_model()
    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(model.graphs["density"])
    onnx.save(graph, "graph.onnx", save_as_external_data=True, location="private.bin")
    with pytest.raises(ColonyCountError, match="cannot be run"):
        OnnxRuntime(Model(model.card, {}, model.graphs | {"density": (tmp_path / "graph.onnx").read_bytes()}), False)
