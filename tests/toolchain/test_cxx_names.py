"""Symbols as people read and write them."""

import subprocess

import pytest

from systemorph.sw.toolchain.cxx_names import answers_to, demangled, short_name

SHORT_NAMES = {
    "_ZN3geo5totalIjEET_RKSt6vectorIS1_SaIS1_EE": "geo::total",
    "_ZNSt6vectorIiSaIiEED1Ev": "std::vector::~vector",
    "_ZNK3geo3BoxltERKS0_": "geo::Box::operator<",
    "_ZN3geolsIiEEviRKNS_3BoxE": "geo::operator<<",
    "_ZNK3geo3BoxclEi": "geo::Box::operator()",
    "_ZN12_GLOBAL__N_14stepEPFviE": "(anonymous namespace)::step",
    "_ZZ4mainENKUliE_clEi": "main::{lambda(int)#1}::operator()",
    "_Z5labelB5cxx11i": "label",
    "_Znwj": "operator new",
}


def test_whole_names_are_those_of_binutils():
    printed = subprocess.check_output(["arm-none-eabi-c++filt", *SHORT_NAMES], text=True)
    assert list(map(demangled, SHORT_NAMES)) == printed.splitlines()


@pytest.mark.parametrize(("symbol", "name"), SHORT_NAMES.items())
def test_a_function_answers_to_each_name_that_is_shown(symbol, name):
    for each in symbol, f"{symbol}.isra.0":
        assert short_name(each) == name
        assert all(answers_to(each, text) for text in (each, name, demangled(each)))
        assert not any(answers_to(each, text) for text in ("", "geo", name[:-1]))


def test_a_veneer_names_its_function_and_is_not_taken_for_it():
    assert short_name("___ZN3geo5scaleEi_from_arm") == "geo::scale (veneer)"
    assert not answers_to("___ZN3geo5scaleEi_from_arm", "geo::scale")


@pytest.mark.parametrize("symbol", ["main", "i", "f.part.0", "__f_veneer", "_Zebra", "a <b> (c)"])
def test_any_other_symbol_is_left_as_it_is(symbol):
    assert demangled(symbol) == short_name(symbol) == symbol
