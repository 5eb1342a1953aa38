"""Every opcode of Mesa 26.2.3 against that Mesa's own constant folder."""

import pytest

from nirverify.semantics.opcodes import native_opcodes, opcodes_of
from nirverify.semantics.opcodes.faults import FAULTS
from nirverify.semantics.opcodes.registry import STILL_THERE
from tests.support.folder_faults import DEVIATIONS
from tests.support.folder_oracle import DIALECT, compare
from tests.support.opcode_cases import as_text, example

NAMES = sorted(native_opcodes(DIALECT))
CURRENT = [key for key, fault in FAULTS.items() if fault.until == STILL_THERE]


def folded(mesa, case):
    return as_text(*mesa.fold_lanes(case.opcode.name, case.size, case.sources, case.mode))


def test_names_signatures_and_properties_are_those_of_the_binary(mesa):
    infos = mesa.opcode_infos()
    assert sorted(infos) == NAMES
    assert len(NAMES) == 446
    for name, info in infos.items():
        del info["index"]
        assert {field: getattr(opcodes_of(DIALECT)[name], field) for field in info} == info, name


@pytest.mark.parametrize("name", NAMES)
def test_opcode_agrees_with_the_folder_but_for_its_listed_faults(mesa, name):
    differences, faults_seen, inputs = mesa.run(compare, name)
    assert inputs
    assert not differences
    assert faults_seen == {key for key in CURRENT if name in FAULTS[key].opcodes.split()}


@pytest.mark.parametrize(
    ("name", "impostor"),
    [("fmad", "ffma"), ("irem", "imod"), ("f2i32", "f2i32_sat"), ("f2f16", "f2f16_rtne"), ("imul24_relaxed", "imul")],
)
def test_a_subtly_wrong_meaning_is_noticed(mesa, name, impostor):
    differences, _, _ = mesa.run(compare, name, impostor)
    assert differences


def test_every_current_fault_has_a_stand_in():
    assert list(DEVIATIONS) == CURRENT


@pytest.mark.parametrize("key", CURRENT)
def test_the_folder_fails_the_listed_example(mesa, key):
    assert folded(mesa, example(FAULTS[key], DIALECT)) != FAULTS[key].intended


def test_the_folder_now_gives_what_we_took_as_intended_for_former_faults(mesa):
    former = [fault for fault in FAULTS.values() if fault.until != STILL_THERE]
    # Mesa has since dropped fmax3, and fquantize2f16 of a double.
    former = [fault for fault in former if not fault.example.startswith(("fmax3", "fquantize2f16"))]
    assert [folded(mesa, example(fault, DIALECT)) for fault in former] == [fault.intended for fault in former]
