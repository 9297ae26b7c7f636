import numpy as np
import pytest
import torch
from pytest import approx
from torch.utils.flop_counter import FlopCounterMode

from colonycount import ColonyCountError
from colonycount.core import counting
from colonycount.core.gpu import TorchRuntime, network_of, prove
from colonycount.core.model import Card, Model, load_model
from colonycount.core.runtimes import OnnxRuntime, find_gpu
from support import ROOT
from support.files import read_band, with_alpha


def test_the_gpu_code_on_torchs_cpu_agrees_with_onnx_runtime(mosaic, count, monkeypatch):
    expected = count(mosaic, block_tiles=1)
    monkeypatch.setattr(
        counting, "choose_runtime", lambda model, _, __, points, report: TorchRuntime(model, points, "cpu", report)
    )
    result = count(mosaic, block_tiles=1, points=True)
    assert np.abs(read_band(result.density_path) - read_band(expected.density_path)).sum() < 1e-3 * expected.abundance
    assert result.abundance == approx(expected.abundance, rel=1e-4)


def test_a_device_that_fails_hands_over_to_the_cpu(simulated, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("out of memory")

    events, pixels = [], with_alpha(simulated.rgb[:, :320, :320], np.ones((320, 320)))
    monkeypatch.setattr(TorchRuntime, "_on_device", fail)
    runtime = TorchRuntime(load_model(), False, "cpu", events.append)
    assert runtime.predict(pixels)[0] == approx(OnnxRuntime(load_model(), False).predict(pixels)[0])
    assert "out of memory" in events[0].message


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
    (tmp_path / "m").write_bytes(Model(Card("m", "compact", 0.12, 96, format_version=99), {}, {}).to_bytes())
    with pytest.raises(ColonyCountError, match="newer"):
        load_model(tmp_path / "m")


def test_a_model_cannot_read_other_files(tmp_path, monkeypatch):
    import onnx

    model = load_model()
    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(model.graphs["density"])
    onnx.save(graph, "graph.onnx", save_as_external_data=True, location="private.bin")
    with pytest.raises(ColonyCountError, match="cannot be run"):
        OnnxRuntime(Model(model.card, {}, {"density": (tmp_path / "graph.onnx").read_bytes()}), False)
