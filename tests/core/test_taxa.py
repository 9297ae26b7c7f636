"""Scientific names and life stages of a model's classes."""

from dataclasses import replace

import pytest

from colonycount import ColonyCountError
from colonycount.cli.options import read_taxa
from colonycount.core.models.file import FORMAT_VERSION, load_model


def test_a_single_class_need_not_be_named():
    values = {"scientific_name": (" Pygoscelis papua ",), "life_stage": ("Nests = adult",), "out": "."}
    assert read_taxa(values, ["nests"]) == {"nests": {"scientific_name": "Pygoscelis papua", "life_stage": "adult"}}
    assert values == {"out": "."}


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        (["adult"], "does not name one class.*cow, pup"),
        (["bull=adult"], "does not name one class.*cow, pup"),
        (["cow="], "gives nothing"),
        (["cow=adult", "Cow=juvenile"], "also given 'adult'"),
    ],
)
def test_a_stage_whose_class_is_unclear_is_refused(stages, cause):
    with pytest.raises(ColonyCountError, match=cause):
        read_taxa({"scientific_name": (), "life_stage": stages}, ["cow", "pup"])


def test_a_model_without_taxa_keeps_the_card_that_it_had(tmp_path):
    (tmp_path / "again").write_bytes((shipped := load_model("seals")).to_bytes())
    again = load_model(tmp_path / "again")
    assert again.card == replace(shipped.card, format_version=FORMAT_VERSION) and again.graphs == shipped.graphs


@pytest.mark.parametrize("taxa", [["cow"], {"nobody": {}}, {"cow": "Mirounga"}, {"cow": {"life_stage": 3}}])
def test_a_card_with_impossible_taxa_is_refused(tmp_path, taxa):
    model = load_model()
    card = replace(model.card, classes=["cow"], taxa=taxa)
    (tmp_path / "m").write_bytes(replace(model, card=card).to_bytes())
    with pytest.raises(ColonyCountError, match="damaged"):
        load_model(tmp_path / "m")
